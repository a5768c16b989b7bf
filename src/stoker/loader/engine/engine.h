#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "stoker/loader/engine/sample.h"

namespace stoker::engine {

struct BatchState;
struct EngineState;

// The consumer's handle on samples that were submitted together.
class Batch {
 public:
  Batch(std::shared_ptr<EngineState> engine, std::shared_ptr<BatchState> state);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  // Cancels what is left, and returns once no thread can touch the samples' sources or destinations.
  ~Batch();

  // Whether every sample has been made or declined.
  bool wait(std::chrono::milliseconds timeout) const;

  // The places of samples that were left for Python since the last call. It does not wait.
  std::vector<int> take_declined();

  // Only after `wait` has returned true.
  std::vector<Sample>& samples();
  const Timings& timings() const;

 private:
  std::shared_ptr<EngineState> engine_;
  std::shared_ptr<BatchState> state_;
};

// Threads that make samples in the order of submission, all sharing the oldest batch first, and that sleep when there
// are none. When reads turn out to block, more threads fetch the coming files ahead of them.
// In a forked child, an engine and its batches may only be destroyed.
class Engine {
 public:
  explicit Engine(int threads, std::shared_ptr<PixelCache> cache = nullptr);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { close(); }

  std::unique_ptr<Batch> submit(std::vector<Sample> samples);

  // How many threads make samples from now on. Those beyond that sleep. Returns how many do, which is fewer at a limit
  // on threads.
  int set_threads(int threads);

  // Ends the threads. Batches that are unfinished stay so.
  void close();

  bool reads_ahead() const;

 private:
  std::shared_ptr<EngineState> state_;
};

}  // namespace stoker::engine
