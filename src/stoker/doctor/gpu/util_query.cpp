// A card's utilisation, with the history that the driver keeps of it.
#include <algorithm>
#include <chrono>

#include "stoker/base/clock.h"
#include "stoker/doctor/gpu/queries.h"

namespace stoker::gpu {
namespace {

// The driver's periods last a second at most. Some cards add none while they are idle.
constexpr double kHistoryDrySeconds = 1.5;
constexpr double kOldestUsefulSeconds = 300;

std::optional<int> percent_of(const nvmlValue_t& value, nvmlValueType_t type) {
  double number = -1;
  if (type == NVML_VALUE_TYPE_UNSIGNED_INT) number = value.uiVal;
  if (type == NVML_VALUE_TYPE_UNSIGNED_LONG) number = static_cast<double>(value.ulVal);
  if (type == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG) number = static_cast<double>(value.ullVal);
  if (type == NVML_VALUE_TYPE_DOUBLE) number = value.dVal;
  return number >= 0 && number <= 100 ? std::optional(static_cast<int>(number)) : std::nullopt;
}

// The present, on the clock of the driver's timestamps. Their epoch is undocumented: where it is plainly not Unix
// time, the newest sample has to stand for now.
std::uint64_t driver_now_us(std::uint64_t newest_us) {
  constexpr std::uint64_t kYear2001Us = 1'000'000'000'000'000;
  if (newest_us < kYear2001Us) return newest_us;
  const auto unix_time = std::chrono::system_clock::now().time_since_epoch();
  return std::max<std::uint64_t>(newest_us, std::chrono::duration_cast<std::chrono::microseconds>(unix_time).count());
}

std::vector<UtilPoint> read_history(const NvmlApi& api, Cursor& cursor) {
  nvmlValueType_t type{};
  unsigned count = 0;
  const auto fetch = [&](nvmlSample_t* buffer) {
    return api.samples(cursor.handle, NVML_GPU_UTILIZATION_SAMPLES, cursor.newest_util_us, &type, &count, buffer);
  };
  if (fetch(nullptr) != NVML_SUCCESS || count == 0) return {};
  count += 4;  // Periods may end between the two calls.
  std::vector<nvmlSample_t> samples(count);
  if (fetch(samples.data()) != NVML_SUCCESS) return {};
  samples.resize(std::min<std::size_t>(count, samples.size()));
  std::erase_if(samples, [&](const nvmlSample_t& sample) { return sample.timeStamp <= cursor.newest_util_us; });
  if (samples.empty()) return {};
  std::ranges::sort(samples, {}, &nvmlSample_t::timeStamp);

  cursor.newest_util_us = samples.back().timeStamp;
  const std::uint64_t now_us = driver_now_us(cursor.newest_util_us);
  std::vector<UtilPoint> history;
  for (const nvmlSample_t& sample : samples) {
    const double age_seconds = static_cast<double>(now_us - sample.timeStamp) * 1e-6;
    const auto percent = percent_of(sample.sampleValue, type);
    if (percent && age_seconds <= kOldestUsefulSeconds) history.push_back({age_seconds, *percent});
  }
  return history;
}

}  // namespace

void query_util(const NvmlApi& api, Reading& reading) {
  Card& card = reading.card;
  card.util_history = read_history(api, reading.cursor);
  const double now = monotonic_seconds();
  if (!card.util_history.empty()) reading.cursor.newest_util_seen_seconds = now - card.util_history.back().age_seconds;

  nvmlUtilization_t rates{};
  nvmlReturn_t result = api.utilization(reading.cursor.handle, &rates);
  if (result == NVML_SUCCESS && rates.gpu > 100) result = NVML_ERROR_UNKNOWN;
  if (!reading.check(Topic::kUtil, result)) return;
  card.util_percent = static_cast<int>(rates.gpu);
  if (rates.memory <= 100) card.memory_util_percent = static_cast<int>(rates.memory);
  if (now - reading.cursor.newest_util_seen_seconds > kHistoryDrySeconds) {
    card.util_history.push_back({0, *card.util_percent});
  }
}

}  // namespace stoker::gpu
