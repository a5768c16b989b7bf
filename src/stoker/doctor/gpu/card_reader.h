#pragma once

#include <chrono>
#include <memory>

#include "stoker/doctor/gpu/nvml_api.h"
#include "stoker/doctor/gpu/readings.h"

namespace stoker::gpu {

// Reads one card on a thread that can be abandoned, since NVML's calls have no timeout.
class CardReader {
 public:
  CardReader(std::shared_ptr<const NvmlApi> api, int index);
  CardReader(CardReader&&) = default;
  CardReader& operator=(CardReader&&) = delete;
  ~CardReader();

  void start();

  // What has been read since start(), waiting until `deadline` at the latest.
  Card finish(std::chrono::steady_clock::time_point deadline);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace stoker::gpu
