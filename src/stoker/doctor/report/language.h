#pragma once

#include <cstdint>
#include <string_view>

namespace stoker::report {

enum class Language : std::uint8_t { kEnglish, kChinese };

// For a locale's name or a language code, such as "zh_CN.UTF-8" or "en". English unless it is Chinese.
Language language_of(std::string_view name);

// By LC_ALL, LC_MESSAGES and LANG.
Language locale_language();

}  // namespace stoker::report
