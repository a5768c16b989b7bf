#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stoker/doctor/diagnose/diagnose.h"
#include "stoker/doctor/telemetry/window.h"
#include "stoker/doctor/tui/line.h"

// The short forms of readings that the pages share. What is unknown shows as "?".
namespace stoker::tui {

struct PlainVerdict {
  std::string_view word;  // "starved"
  Style style = Style::kPlain;
};

PlainVerdict plain_verdict(const telemetry::JobWindow& job, const diagnose::Diagnosis& diagnosis);

// "RTX 3080" for "NVIDIA GeForce RTX 3080".
std::string short_name(const gpu::Card& card);

// "python train.py" for "/opt/conda/envs/vision/bin/python train.py".
std::string short_command(const std::string& command);

std::string percent(std::optional<double> share);
std::string size_or_unknown(std::optional<std::uint64_t> bytes);
std::string memory_in_use(const gpu::Card& card);           // "9.2/10.0 GiB"
std::string cores_in_use(const telemetry::JobWindow& job);  // "2.0/48"
std::string short_duration(double seconds);

// Ranks, workers, host memory, read rate, container and Slurm id.
std::vector<std::string> job_facts(const telemetry::JobWindow& job);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace stoker::tui
