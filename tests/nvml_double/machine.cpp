#include "machine.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>

#include "stoker/base/clock.h"
#include "stoker/base/unique_fd.h"

namespace nvml_double {
namespace {

// One refresh of a monitor makes a hundred calls. They share one look at the folder, unless the scene is replaced.
constexpr double kFreshSeconds = 0.02;

// The layout that simulated_gpu.py writes.
struct ContextFile {
  struct Bin {
    std::int64_t period;
    double busy_seconds;
  };
  std::int64_t pid;
  std::int64_t card;
  std::int64_t memory_bytes;
  double spinning_since;  // 0, or when a kernel that never ends began
  std::array<Bin, 256> bins;
};

struct Cache {
  std::mutex mutex;
  std::string folder;
  std::shared_ptr<const Machine> scene;
  std::shared_ptr<const Machine> with_contexts;
  stoker::UniqueFd scene_file;
  std::pair<nlink_t, long> scene_version;
  double read_at = 0;
};

// Never destroyed: a thread that was abandoned in a call may outlive main().
Cache& cache() {
  static auto* const instance = new Cache;
  return *instance;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

void add_record(Machine& machine, const std::string& kind, const Record& record) {
  if (kind == "driver") machine.driver = record;
  if (kind == "fault") machine.faults.push_back(record);
  if (kind == "card") {
    Card& card = machine.cards.emplace_back(Card{.record = record});
    card.used_bytes = record.number("used_bytes").value_or(0);
    for (const std::string& value : split(record.text("util"), ',')) card.util_pattern.push_back(std::stoi(value));
  }
  if (kind == "process") {
    machine.cards.back().processes.push_back({.pid = static_cast<unsigned>(*record.number("pid")),
                                              .kind = record.text("kind").append("C").front(),
                                              .memory_bytes = record.number("memory_bytes"),
                                              .steady_busy = record.number("util").value_or(0) / 100.0});
  }
}

Machine read_scene(const std::string& path) {
  Machine machine;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const auto fields = split(line, '\t');
    Record record;
    for (const std::string& field : fields) {
      const std::size_t equals = field.find('=');
      if (equals != std::string::npos) record.fields[field.substr(0, equals)] = field.substr(equals + 1);
    }
    if (!fields.empty()) add_record(machine, fields.front(), record);
  }
  return machine;
}

void add_context(Machine& machine, const std::filesystem::path& path) {
  const stoker::UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  ContextFile file{};
  if (::read(fd.get(), &file, sizeof file) != sizeof file || file.card >= std::ssize(machine.cards)) return;

  // As with a real device file, forked children inherit the lock and keep the memory held after their parent dies.
  Process process{.pid = static_cast<unsigned>(file.pid + machine.driver.number("pid_offset").value_or(0)),
                  .memory_bytes = file.memory_bytes,
                  .listed = ::flock(fd.get(), LOCK_SH | LOCK_NB) != 0};
  const std::int64_t forgotten = last_complete_period() - kRememberedPeriods;
  for (const auto& bin : file.bins) {
    if (bin.busy_seconds > 0 && bin.period > forgotten) {
      process.busy.emplace_back(bin.period, bin.busy_seconds * kPeriodsPerSecond);
    }
  }
  Card& card = machine.cards[file.card];
  if (process.listed && file.spinning_since > 0) {
    card.spinning = true;
    const auto since = static_cast<std::int64_t>(file.spinning_since * kPeriodsPerSecond);
    const std::int64_t last = last_complete_period() + 1;
    for (auto period = std::max(since, last - kRememberedPeriods); period <= last; ++period) {
      process.busy.emplace_back(period, 1);
    }
  }
  if (process.listed) card.used_bytes += file.memory_bytes;
  card.processes.push_back(std::move(process));
}

}  // namespace

std::string Record::text(std::string_view key) const {
  const auto field = fields.find(key);
  return field == fields.end() ? "" : field->second;
}

std::optional<std::int64_t> Record::number(std::string_view key) const {
  const auto field = fields.find(key);
  return field == fields.end() ? std::nullopt : std::optional<std::int64_t>(std::stoll(field->second));
}

double Process::busy_in(std::int64_t period) const {
  const auto share = std::find_if(busy.rbegin(), busy.rend(), [&](const auto& entry) { return entry.first == period; });
  return share == busy.rend() ? steady_busy : std::min(share->second, 1.0);
}

unsigned Card::util_in(std::int64_t period) const {
  double percent = util_pattern.empty() ? 0 : util_pattern[period % std::ssize(util_pattern)];
  for (const Process& process : processes) percent += 100 * process.busy_in(period);
  return static_cast<unsigned>(std::lround(std::min(percent, 100.0)));
}

void open_scene() {
  const char* const folder = std::getenv("NVML_DOUBLE_SCENE");
  const std::scoped_lock lock(cache().mutex);
  cache().folder = folder != nullptr ? folder : "";
  cache().scene = nullptr;
}

std::shared_ptr<const Machine> machine() {
  Cache& state = cache();
  const std::scoped_lock lock(state.mutex);
  // Asked at every call, so with no path to look up: a file that has been replaced has no links left.
  const auto version = [&] {
    struct stat status{};
    ::fstat(state.scene_file.get(), &status);
    return std::pair<nlink_t, long>(status.st_nlink, status.st_mtim.tv_nsec);
  };
  const double now = stoker::monotonic_seconds();
  if (!state.scene || state.scene_version.first == 0 || version() != state.scene_version) {
    const std::string path = state.folder + "/scene";
    state.scene_file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    state.scene_version = version();
    state.scene = std::make_shared<Machine>(read_scene(path));
  } else if (now - state.read_at < kFreshSeconds) {
    return state.with_contexts;
  }
  auto current = std::make_shared<Machine>(*state.scene);
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(state.folder + "/contexts", absent)) {
    add_context(*current, entry.path());
  }
  state.read_at = now;
  return state.with_contexts = std::move(current);
}

std::int64_t last_complete_period() {
  return static_cast<std::int64_t>(stoker::monotonic_seconds() * kPeriodsPerSecond) - 1;
}

std::uint64_t unix_us_at_end_of(std::int64_t period) {
  static const std::int64_t boot_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() - stoker::monotonic_ns();
  return boot_ns / 1000 + (period + 1) * 1'000'000 / kPeriodsPerSecond;
}

}  // namespace nvml_double
