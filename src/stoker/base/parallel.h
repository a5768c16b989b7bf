#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

namespace stoker {

using Stop = std::atomic<bool>;

// Runs `work` on up to `threads` threads, and `tick` on this one every so often, until all have returned. If either
// throws, `stop` is set, and the first exception is thrown from here.
void run_on_threads(int threads, const std::function<void(const Stop&)>& work, const std::function<void()>& tick);

// The same, calling `work` once for each number under `count`.
void for_each_number(std::size_t count, int threads, const std::function<void(std::size_t, const Stop&)>& work,
                     const std::function<void()>& tick);

}  // namespace stoker
