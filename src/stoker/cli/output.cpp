#include "stoker/cli/output.h"

#include "stoker/base/file.h"
#include "stoker/base/text.h"

namespace stoker::cli {

void print(std::FILE* stream, std::string_view text) { write_all(::fileno(stream), text); }

void warn(std::string_view message) { print(stderr, "stoker: " + printable(message) + '\n'); }

}  // namespace stoker::cli
