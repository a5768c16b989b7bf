#pragma once

#include <cstdio>
#include <string_view>

namespace stoker::cli {

// Neither ever throws: a closed or full stream is no reason to stop.
void print(std::FILE* stream, std::string_view text);
void warn(std::string_view message);

}  // namespace stoker::cli
