#include <nlohmann/json.hpp>

#include "stoker/doctor/report/environment_report.h"
#include "stoker/doctor/report/environment_wording.h"

namespace stoker::report {
namespace {

using environment::Assessment;
using Json = nlohmann::ordered_json;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json libraries_json(const std::vector<environment::JudgedLibrary>& libraries, const environment::Machine& machine) {
  Json all = Json::array();
  for (const environment::JudgedLibrary& judged : libraries) {
    const binaries::Status status = judged.judgement.status();
    all.push_back({{"path", judged.library.path},
                   {"status", to_string(status)},
                   {"reason", reason_of(judged, machine)},
                   {"sass", names_of(judged.library.sass(), "sm_")},
                   {"ptx", names_of(judged.library.ptx(), "compute_")},
                   {"jit_ptx_bytes", status == binaries::Status::kJit ? judged.judgement.ptx_bytes : 0}});
  }
  return all;
}

Json frameworks_json(const Assessment& assessment) {
  constexpr std::array kBackends = {"cuda", "cpu", "rocm"};
  Json all = Json::array();
  for (const environment::Framework& framework : assessment.installation.frameworks) {
    all.push_back({{"name", framework.package},
                   {"version", text_or_null(framework.version)},
                   {"path", framework.path},
                   {"backend", kBackends.at(static_cast<std::size_t>(framework.backend))},
                   {"cuda", text_or_null(framework.cuda)},
                   {"cudnn", text_or_null(framework.cudnn)}});
  }
  return all;
}

Json gpus_json(const Assessment& assessment) {
  Json all = Json::array();
  for (std::size_t i = 0; i < assessment.machine.gpus.size(); ++i) {
    const environment::GpuKind& gpu = assessment.machine.gpus[i];
    all.push_back({{"name", gpu.name},
                   {"architecture", "sm_" + std::to_string(gpu.capability)},
                   {"count", gpu.count},
                   {"status", to_string(assessment.status_by_gpu[i])}});
  }
  return all;
}

std::string fix_with_command(const WordedProblem& problem) {
  return problem.command.empty() ? problem.fix : problem.fix + " Run `" + problem.command + "`.";
}

}  // namespace

std::string environment_json(const Assessment& assessment) {
  std::string fix;
  for (const WordedProblem& step : fixes_for(assessment))
    fix.append(fix.empty() ? "" : " ").append(fix_with_command(step));
  Json problems = Json::array();
  for (const WordedProblem& problem : problems_of(assessment)) {
    problems.push_back({{"id", problem.id}, {"summary", problem.summary}, {"fix", fix_with_command(problem)}});
  }
  Json suitable;
  if (const auto range = suitable_builds(assessment.machine)) {
    suitable = {{"oldest", to_string(range->oldest)}, {"newest", to_string(range->newest)}};
  }
  const Json json = {{"schema", 1},
                     {"verdict", verdict_of(assessment)},
                     {"summary", summary_of(assessment)},
                     {"fix", text_or_null(fix)},
                     {"suitable_cuda", suitable},
                     {"examined", assessment.installation.places},
                     {"driver", text_or_null(assessment.machine.driver)},
                     {"gpus", gpus_json(assessment)},
                     {"frameworks", frameworks_json(assessment)},
                     {"problems", problems},
                     {"libraries", libraries_json(assessment.libraries, assessment.machine)},
                     {"optional_libraries", libraries_json(assessment.optional_libraries, assessment.machine)}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace stoker::report
