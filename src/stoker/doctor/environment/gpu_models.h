#pragma once

#include <optional>
#include <string_view>

namespace stoker::environment {

// The compute capability (86) meant by "sm_86", "8.6", "86", or a card's name such as "A100" or "GeForce RTX 3090".
std::optional<int> capability_of(std::string_view gpu);

}  // namespace stoker::environment
