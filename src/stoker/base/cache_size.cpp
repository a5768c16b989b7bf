#include "stoker/base/cache_size.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace stoker {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kGiB = 1 << 30;
// A few batches give only an estimate, and what the cache does not fill costs nothing.
constexpr double kMargin = 1.1;

}  // namespace

double cache_room_bytes(double available_bytes) { return available_bytes / 2; }

std::int64_t cache_bytes_to_advise(double needed_bytes, double room_bytes) {
  const double wanted = std::min(needed_bytes * kMargin, room_bytes);
  const double unit =
      wanted >= 4 * kGiB ? kGiB : kMiB * std::pow(10, std::max(std::floor(std::log10(wanted / kMiB)) - 1, 0.0));
  return std::llround(std::min(std::ceil(wanted / unit), std::floor(room_bytes / unit)) * unit);
}

std::string size_as_typed(std::int64_t bytes) {
  return bytes % kGiB == 0 ? fmt::format("{}GiB", bytes / kGiB) : fmt::format("{}MiB", bytes / kMiB);
}

}  // namespace stoker
