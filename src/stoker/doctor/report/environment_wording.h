#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/environment/assessment.h"

// An Assessment in words, shared by its text and its JSON. None of it has been made printable yet.
namespace stoker::report {

// "native", "jit", "incompatible", "unknown" or "cpu-only".
std::string verdict_of(const environment::Assessment& assessment);

std::string summary_of(const environment::Assessment& assessment);

std::string reason_of(const environment::JudgedLibrary& judged, const environment::Machine& machine);

struct WordedProblem {
  std::string id;
  std::string summary;
  std::string fix;
  std::string command;  // a line to paste, or nothing
};

// What to do about the verdict itself, best first.
std::vector<WordedProblem> fixes_for(const environment::Assessment& assessment);

std::vector<WordedProblem> problems_of(const environment::Assessment& assessment);

// The CUDA releases that suit every one of the machine's GPUs and its driver.
std::optional<binaries::CudaRange> suitable_builds(const environment::Machine& machine);

// {"sm_80", "sm_90a"} for the prefix "sm_".
std::vector<std::string> names_of(const std::set<binaries::Architecture>& architectures, const std::string& prefix);

}  // namespace stoker::report
