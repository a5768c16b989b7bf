#include "stoker/doctor/report/language.h"

#include <cstdlib>

namespace stoker::report {

Language language_of(std::string_view name) { return name.starts_with("zh") ? Language::kChinese : Language::kEnglish; }

Language locale_language() {
  for (const char* variable : {"LC_ALL", "LC_MESSAGES", "LANG"}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return language_of(value);
  }
  return Language::kEnglish;
}

}  // namespace stoker::report
