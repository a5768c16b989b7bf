#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/diagnose/diagnose.h"
#include "stoker/doctor/report/language.h"
#include "stoker/doctor/telemetry/window.h"

namespace stoker::report {

struct TextStyle {
  Language language = Language::kEnglish;
  int columns = 0;  // 0 leaves lines unbroken, for logs.
  bool bold = false;
};

// For each job: one sentence, the evidence, the fix, the most it can gain, and where the time went.
std::string jobs_text(const telemetry::Window& window, const std::vector<diagnose::Diagnosis>& diagnoses,
                      const TextStyle& style);

std::string watching_notice(double seconds, Language language);

// A warning about a library that the job has just loaded, as a line.
std::string library_notice(const telemetry::UnfitLibrary& library, Language language);

// Why --fix cannot serve a loader, as a line. Empty if it can.
std::string fix_notice(const telemetry::LoaderFacts& loader, Language language);

}  // namespace stoker::report
