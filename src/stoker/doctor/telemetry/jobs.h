#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/doctor/telemetry/sample.h"

namespace stoker::telemetry {

// A job's presence on a card.
struct CardHold {
  std::string uuid;
  int index = 0;
  std::vector<int> pids;  // As the driver lists them; empty if the card was inferred.
  std::optional<std::uint64_t> memory_bytes;
  std::optional<std::uint64_t> largest_process_bytes;
};

// A trainer with its loader workers, or all ranks of one launch.
struct Job {
  int pid = 0;               // Of the launcher, if there is one.
  double start_seconds = 0;  // Since boot.
  unsigned uid = 0;
  std::string user;
  std::string command;        // Masked, but not yet made printable.
  std::string line_to_paste;  // The exact command, or nothing.
  OwnCommand own_command;
  std::string container;
  std::string slurm_job;
  std::vector<std::string> frameworks;
  std::vector<int> trainers;  // One a rank.
  std::vector<int> workers;
  std::vector<int> helpers;  // The launcher, shells, loggers, compilers.
  std::vector<CardHold> cards;
  bool notebook = false;
  bool orphaned = false;  // Workers whose trainer has died.

  std::vector<int> pids() const;
};

// Why memory on a card belongs to no process in sight.
enum class Unseen : std::uint8_t {
  kEnded,           // The driver names a process that no longer exists, or none.
  kOtherNamespace,  // This is a container, and the holder is outside it or is listed by the host's pid.
  kHidden,          // /proc is mounted with hidepid.
};

struct UnattributedMemory {
  std::uint64_t bytes = 0;
  Unseen reason = Unseen::kEnded;
  std::vector<int> pids;  // Listed by the driver, but not in sight.
};

// The process that the driver means by `pid`, unless it is out of sight or the pid is a stranger's here.
const ProcessSample* find_gpu_process(const Sample& sample, int pid);

// Nothing if the card's memory is accounted for, or unknown.
std::optional<UnattributedMemory> find_unattributed_memory(const Sample& sample, const gpu::Card& card);

// Whether `parent` started `worker`, and is not just the process that adopted it or a fork server.
bool is_trainer_of(const ProcessSample& parent, const ProcessSample& worker);

// The jobs in the sample's scope, by pid. `probed_cards` are the UUIDs that a launched job's probe has named.
std::vector<Job> group_into_jobs(const Sample& sample, const std::vector<std::string>& probed_cards = {});

}  // namespace stoker::telemetry
