#include "stoker/doctor/report/setting_notes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "stoker/base/text.h"
#include "stoker/doctor/report/catalog.h"

namespace stoker::report {

std::string setting_note(const telemetry::LoaderFacts& loader, const telemetry::SettingOutcome& setting,
                         Language language) {
  const char* id = "setting.applied";
  if (setting.workers_before) id = setting.value == "auto" ? "setting.auto" : "setting.workers";
  if (!setting.refusal.empty()) id = "setting.refused";
  return printable(fill(label(id, language), [&](std::string_view name) {
    if (name == "option") return setting.value.empty() ? setting.option : setting.option + ' ' + setting.value;
    if (name == "reason") return language == Language::kChinese ? setting.chinese : setting.english;
    if (name == "dataset") {
      return loader.dataset +
             (loader.samples ? phrase("setting.samples", std::to_string(*loader.samples), language) : "");
    }
    const auto count = name == "before" ? setting.workers_before : loader.workers;
    return count ? std::to_string(*count) : "?";
  }));
}

std::string refusal_notices(const telemetry::LoaderFacts& loader, Language language) {
  std::string lines;
  for (const telemetry::SettingOutcome& setting : loader.settings) {
    if (!setting.refusal.empty()) lines += fmt::format("stoker: {}\n", setting_note(loader, setting, language));
  }
  return lines;
}

std::string unused_exemption_notices(const std::vector<std::string>& exemptions, const telemetry::Window& window,
                                     Language language) {
  std::set<std::string> unused(exemptions.begin(), exemptions.end());
  std::set<std::string> datasets;
  for (const telemetry::JobWindow& job : window.jobs) {
    if (!job.probe) continue;
    for (const auto& [key, loader] : job.probe->loaders) {
      datasets.insert(loader.dataset);
      for (const std::string& name : loader.exempted_by) unused.erase(name);
    }
  }
  if (datasets.empty()) return "";  // The report says that no loader was seen.
  std::string lines;
  for (const std::string& exemption : unused) {
    const auto value = [&](std::string_view name) {
      return name == "name" ? exemption : fmt::format("{}", fmt::join(datasets, ", "));
    };
    lines += fmt::format("stoker: {}\n", printable(fill(label("exempt.unused", language), value)));
  }
  return lines;
}

}  // namespace stoker::report
