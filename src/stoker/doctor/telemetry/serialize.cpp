#include "stoker/doctor/telemetry/serialize.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "stoker/base/error.h"

namespace stoker::telemetry {
namespace {

using nlohmann::json;

// Calls visit(name, pointer to member) for each stored member of T.
template <typename T, typename Visit>
void for_each_member(Visit visit) {
#define MEMBER(name) visit(#name, &T::name)
  // clang-format off
  if constexpr (std::is_same_v<T, Sample>) {
    MEMBER(time_seconds); MEMBER(unix_seconds); MEMBER(scope); MEMBER(machine); MEMBER(gpu); MEMBER(processes);
    MEMBER(cgroups); MEMBER(memory_is_fresh); MEMBER(events); MEMBER(exit);
  } else if constexpr (std::is_same_v<T, Scope>) {
    MEMBER(pids); MEMBER(launched); MEMBER(window_seconds);
  } else if constexpr (std::is_same_v<T, Exit>) {
    MEMBER(code); MEMBER(signal);
  } else if constexpr (std::is_same_v<T, MachineSample>) {
    MEMBER(host_name); MEMBER(uptime_seconds); MEMBER(cpus); MEMBER(memory); MEMBER(hides_processes);
    MEMBER(in_pid_namespace);
  } else if constexpr (std::is_same_v<T, ProcessSample>) {
    MEMBER(pid); MEMBER(stat); MEMBER(uid); MEMBER(user); MEMBER(command); MEMBER(container); MEMBER(slurm_job);
    MEMBER(frameworks); MEMBER(runs_loop); MEMBER(loads_data); MEMBER(has_gpu_open); MEMBER(cpus); MEMBER(cgroup);
    MEMBER(main_thread); MEMBER(all_threads); MEMBER(loader_threads); MEMBER(pin_threads); MEMBER(wait_channel);
    MEMBER(io); MEMBER(anonymous_bytes); MEMBER(memory); MEMBER(open_files); MEMBER(open_file_limit);
    MEMBER(unfit_libraries); MEMBER(command_is_exact); MEMBER(command_id);
  } else if constexpr (std::is_same_v<T, UnfitLibrary>) {
    MEMBER(path); MEMBER(capability); MEMBER(compiled); MEMBER(ptx_bytes); MEMBER(suitable_cuda);
  } else if constexpr (std::is_same_v<T, ThreadTimes>) {
    MEMBER(count); MEMBER(run_seconds); MEMBER(delay_seconds);
  } else if constexpr (std::is_same_v<T, CgroupSample>) {
    MEMBER(cpu); MEMBER(memory); MEMBER(oom_kills); MEMBER(shared_memory);
  } else if constexpr (std::is_same_v<T, host::ProcessStat>) {
    MEMBER(name); MEMBER(state); MEMBER(parent); MEMBER(session); MEMBER(threads); MEMBER(user_seconds);
    MEMBER(system_seconds); MEMBER(reaped_seconds); MEMBER(start_seconds); MEMBER(resident_bytes); MEMBER(exit_status);
  } else if constexpr (std::is_same_v<T, host::SchedulerStat>) {
    MEMBER(run_seconds); MEMBER(delay_seconds); MEMBER(wakeups);
  } else if constexpr (std::is_same_v<T, host::ProcessIo>) {
    MEMBER(read_bytes); MEMBER(disk_read_bytes); MEMBER(disk_write_bytes);
  } else if constexpr (std::is_same_v<T, host::ProcessMemory>) {
    MEMBER(proportional_bytes); MEMBER(private_bytes);
  } else if constexpr (std::is_same_v<T, host::CpuTime>) {
    MEMBER(cpu); MEMBER(busy_seconds); MEMBER(idle_seconds);
  } else if constexpr (std::is_same_v<T, host::Capacity>) {
    MEMBER(total_bytes); MEMBER(available_bytes);
  } else if constexpr (std::is_same_v<T, host::CpuQuota>) {
    MEMBER(cores); MEMBER(periods); MEMBER(throttled_periods);
  } else if constexpr (std::is_same_v<T, host::MemoryLimit>) {
    MEMBER(limit_bytes); MEMBER(available_bytes);
  } else if constexpr (std::is_same_v<T, gpu::Snapshot>) {
    MEMBER(driver_version); MEMBER(cuda_version); MEMBER(cards); MEMBER(obstacle);
  } else if constexpr (std::is_same_v<T, gpu::Card>) {
    MEMBER(index); MEMBER(uuid); MEMBER(name); MEMBER(minor_number); MEMBER(compute_capability); MEMBER(mig);
    MEMBER(memory_total_bytes); MEMBER(memory_used_bytes); MEMBER(memory_free_bytes); MEMBER(util_percent);
    MEMBER(memory_util_percent); MEMBER(util_history); MEMBER(processes); MEMBER(temperature_celsius);
    MEMBER(power_watts); MEMBER(power_limit_watts); MEMBER(sm_clock_mhz); MEMBER(max_sm_clock_mhz);
    MEMBER(clock_reasons); MEMBER(link_generation); MEMBER(max_link_generation); MEMBER(link_width);
    MEMBER(max_link_width); MEMBER(gaps); MEMBER(most_contexts);
  } else if constexpr (std::is_same_v<T, gpu::Process>) {
    MEMBER(pid); MEMBER(memory_bytes); MEMBER(util_percent); MEMBER(graphics_only);
  } else if constexpr (std::is_same_v<T, gpu::UtilPoint>) {
    MEMBER(age_seconds); MEMBER(percent);
  } else if constexpr (std::is_same_v<T, gpu::Gap>) {
    MEMBER(topic); MEMBER(obstacle);
  } else if constexpr (std::is_same_v<T, ProbeEvent>) {
    MEMBER(version); MEMBER(pid); MEMBER(rank); MEMBER(worker); MEMBER(state); MEMBER(loaders); MEMBER(fetch);
    MEMBER(profile); MEMBER(fetch_place); MEMBER(crash); MEMBER(fault); MEMBER(worker_count); MEMBER(worker_id);
  } else if constexpr (std::is_same_v<T, LoopState>) {
    MEMBER(phase); MEMBER(phase_seconds); MEMBER(longest_step_seconds); MEMBER(place); MEMBER(loop_start_seconds);
    MEMBER(last_batch_seconds); MEMBER(trainer); MEMBER(uses_gpu); MEMBER(device_memory);
  } else if constexpr (std::is_same_v<T, DeviceMemory>) {
    MEMBER(uuid); MEMBER(allocated_bytes); MEMBER(peak_allocated_bytes); MEMBER(reserved_bytes);
  } else if constexpr (std::is_same_v<T, LoaderEvent>) {
    MEMBER(key); MEMBER(facts); MEMBER(times);
  } else if constexpr (std::is_same_v<T, LoaderFacts>) {
    MEMBER(framework); MEMBER(dataset); MEMBER(workers); MEMBER(batch_size); MEMBER(batches_per_epoch);
    MEMBER(persistent); MEMBER(native); MEMBER(background); MEMBER(batch_bytes); MEMBER(batch_tensors); MEMBER(pinned);
    MEMBER(fixable); MEMBER(fix_applied); MEMBER(fix_reason); MEMBER(native_calls); MEMBER(fallbacks);
    MEMBER(is_served); MEMBER(stray_folders); MEMBER(settings); MEMBER(exempted_by); MEMBER(takes_workers);
    MEMBER(samples); MEMBER(large_list); MEMBER(is_iterable); MEMBER(may_repeat);
  } else if constexpr (std::is_same_v<T, SettingOutcome>) {
    MEMBER(option); MEMBER(value); MEMBER(workers_before); MEMBER(refusal); MEMBER(english); MEMBER(chinese);
  } else if constexpr (std::is_same_v<T, LargeList>) {
    MEMBER(owner); MEMBER(expression); MEMBER(is_dict); MEMBER(rows); MEMBER(bytes);
  } else if constexpr (std::is_same_v<T, CallCount>) {
    MEMBER(call); MEMBER(count); MEMBER(reason); MEMBER(place);
  } else if constexpr (std::is_same_v<T, LoopTimes>) {
    MEMBER(batches); MEMBER(epochs); MEMBER(step_seconds); MEMBER(wait_seconds); MEMBER(first_wait_seconds);
    MEMBER(between_epochs_seconds); MEMBER(device_timed_seconds); MEMBER(device_idle_seconds);
  } else if constexpr (std::is_same_v<T, FetchTimes>) {
    MEMBER(batches); MEMBER(seconds); MEMBER(cpu_seconds); MEMBER(first_batches); MEMBER(first_seconds);
    MEMBER(fixable_seconds);
  } else if constexpr (std::is_same_v<T, Profile>) {
    MEMBER(loading); MEMBER(transforms); MEMBER(step); MEMBER(loading_lines); MEMBER(step_lines);
    MEMBER(startup_lines); MEMBER(sampler_lines);
  } else if constexpr (std::is_same_v<T, TryEvent>) {
    MEMBER(version); MEMBER(kind); MEMBER(table); MEMBER(trying); MEMBER(stop);
  } else if constexpr (std::is_same_v<T, TryTable>) {
    MEMBER(loader); MEMBER(rows); MEMBER(best); MEMBER(reasons); MEMBER(notes);
  } else if constexpr (std::is_same_v<T, TryLoader>) {
    MEMBER(framework); MEMBER(dataset); MEMBER(place); MEMBER(workers); MEMBER(batch_size); MEMBER(makes_batches);
    MEMBER(ranks);
  } else if constexpr (std::is_same_v<T, TryRow>) {
    MEMBER(options); MEMBER(workers); MEMBER(rates); MEMBER(rate); MEMBER(spread_share); MEMBER(memory_bytes);
    MEMBER(batches); MEMBER(error);
  } else if constexpr (std::is_same_v<T, TryNote>) {
    MEMBER(id); MEMBER(value); MEMBER(detail); MEMBER(chinese_detail);
  } else {
    static_assert(std::is_same_v<T, Crash>);
    MEMBER(type); MEMBER(message); MEMBER(place); MEMBER(lost_batch);
  }
  // clang-format on
#undef MEMBER
}

template <typename T, template <typename...> typename Template>
constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <typename T>
json encode(const T& value) {
  if constexpr (kIsA<T, std::optional>) {
    return value ? encode(*value) : json();
  } else if constexpr (kIsA<T, std::vector>) {
    json items = json::array();
    for (const auto& item : value) items.push_back(encode(item));
    return items;
  } else if constexpr (std::is_same_v<T, char>) {
    return std::string(1, value);
  } else if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string> || std::is_same_v<T, SecondsByName>) {
    return value;
  } else {
    static const T kDefaults{};
    json object = json::object();
    for_each_member<T>([&](const char* name, auto member) {
      json encoded = encode(value.*member);
      if (encoded != encode(kDefaults.*member)) object[name] = std::move(encoded);
    });
    return object;
  }
}

// Far above any real reading, and low enough that sums and differences of readings cannot overflow.
template <typename Number>
Number decode_number(const json& encoded) {
  constexpr double kLargest = std::min(1e18, static_cast<double>(std::numeric_limits<Number>::max()));
  const auto number = encoded.get<double>();
  if (std::abs(number) > kLargest || (std::is_unsigned_v<Number> && number < 0)) throw Error("number out of range");
  return encoded.get<Number>();
}

// A sample nests 7 deep, and one of 10,000 processes that may each use 256 cores has 3 million values.
constexpr int kDeepestNesting = 32;
constexpr std::size_t kMostValues = 4'000'000;
constexpr std::size_t kMostListItems = 32'768;
constexpr std::size_t kMostCards = 256;
// An empty object takes three bytes of text, and can stand for a struct of a thousand.
constexpr std::size_t kMostDecodedBytes = std::size_t{64} << 20;

// Asked before parsing, which takes up to a hundred bytes of memory for each value.
bool is_within_limits(std::string_view text) {
  int depth = 0;
  std::size_t values = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++at;
      continue;
    }
    const bool opens = c == '[' || c == '{';
    if (c == ']' || c == '}') --depth;
    if ((opens && ++depth > kDeepestNesting) || ((opens || c == ',') && ++values > kMostValues)) return false;
  }
  return true;
}

template <typename T>
void decode(const json& encoded, T& value, std::size_t& decoded_bytes) {
  if constexpr (kIsA<T, std::optional>) {
    if (!encoded.is_null()) decode(encoded, value.emplace(), decoded_bytes);
  } else if constexpr (kIsA<T, std::vector>) {
    const auto& items = encoded.get_ref<const json::array_t&>();
    decoded_bytes += items.size() * sizeof(typename T::value_type);
    const std::size_t most_items = std::is_same_v<typename T::value_type, gpu::Card> ? kMostCards : kMostListItems;
    if (items.size() > most_items || decoded_bytes > kMostDecodedBytes) throw Error("list too long");
    value.reserve(items.size());
    for (const json& item : items) decode(item, value.emplace_back(), decoded_bytes);
  } else if constexpr (std::is_same_v<T, SecondsByName>) {
    for (const auto& [name, seconds] : encoded.get_ref<const json::object_t&>()) {
      decode(seconds, value[name], decoded_bytes);
    }
  } else if constexpr (std::is_same_v<T, char>) {
    value = encoded.get_ref<const std::string&>()[0];
  } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::string>) {
    value = encoded.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(decode_number<std::underlying_type_t<T>>(encoded));
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = decode_number<T>(encoded);
  } else {
    const auto& object = encoded.get_ref<const json::object_t&>();
    for_each_member<T>([&](const char* name, auto member) {
      if (const auto found = object.find(name); found != object.end())
        decode(found->second, value.*member, decoded_bytes);
    });
  }
}

template <typename T>
std::optional<T> parse(std::string_view text) {
  if (!is_within_limits(text)) return std::nullopt;
  try {
    T value;
    std::size_t decoded_bytes = 0;
    decode(json::parse(text), value, decoded_bytes);
    return value;
  } catch (const json::exception&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string sample_to_json(const Sample& sample) {
  return encode(sample).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::optional<Sample> sample_from_json(std::string_view text) {
  auto sample = parse<Sample>(text);
  const auto out_of_order = [](const ProcessSample& a, const ProcessSample& b) { return a.pid >= b.pid; };
  if (!sample || std::ranges::adjacent_find(sample->processes, out_of_order) != sample->processes.end() ||
      (sample->scope.launched && sample->scope.pids.empty())) {
    return std::nullopt;
  }
  return sample;
}

std::optional<ProbeEvent> probe_event_from_json(std::string_view text) { return parse<ProbeEvent>(text); }

std::optional<TryEvent> try_event_from_json(std::string_view text) { return parse<TryEvent>(text); }

}  // namespace stoker::telemetry
