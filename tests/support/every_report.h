#pragma once

#include "stoker/doctor/report/gpu_gaps.h"
#include "stoker/doctor/report/job_json.h"
#include "stoker/doctor/report/job_page.h"
#include "stoker/doctor/report/job_text.h"
#include "stoker/doctor/report/metrics.h"

namespace stoker::test {

// Judges the window, and words it in each form.
inline void make_every_report(const telemetry::Window& window) {
  const auto diagnoses = diagnose::diagnose(window);
  report::jobs_text(window, diagnoses, {.language = report::Language::kChinese, .columns = 60});
  report::jobs_json(window, diagnoses, report::Language::kEnglish);
  report::jobs_page(window, diagnoses, report::Language::kEnglish);
  report::prometheus_metrics(window, diagnoses);
  report::explain_gaps(window);
}

}  // namespace stoker::test
