#include "stoker/doctor/report/language.h"

#include "stoker/base/variable.h"

namespace stoker::report {

Language language_of(std::string_view name) { return name.starts_with("zh") ? Language::kChinese : Language::kEnglish; }

Language locale_language() {
  for (const char* name : {"LC_ALL", "LC_MESSAGES", "LANG"}) {
    if (const std::string value = variable(name); !value.empty()) return language_of(value);
  }
  return Language::kEnglish;
}

}  // namespace stoker::report
