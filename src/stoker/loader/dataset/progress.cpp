#include "stoker/loader/dataset/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "stoker/base/clock.h"
#include "stoker/base/text.h"

namespace stoker::dataset {
namespace {

constexpr int kBarColumns = 20;
constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLogLines = 10;

std::string duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

std::string with_commas(std::uint64_t number) {
  std::string text = std::to_string(number);
  for (std::size_t place = text.size(); place > 3; place -= 3) text.insert(place - 3, 1, ',');
  return text;
}

Progress::~Progress() {
  try {
    end_line();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): only a line break is lost.
  }
}

void Progress::start(std::string activity, std::string unit) {
  end_line();
  activity_ = std::move(activity);
  unit_ = std::move(unit);
  started_ = drawn_ = monotonic_seconds();
}

void Progress::update(std::uint64_t count, double share) {
  poll();
  const double now = monotonic_seconds();
  if (now - drawn_ >= (output_.is_terminal ? kSecondsBetweenBars : kSecondsBetweenLogLines)) draw(count, share, now);
}

void Progress::finish(std::uint64_t count) {
  draw(count, 1, monotonic_seconds());
  end_line();
}

void Progress::poll() const {
  if (output_.poll) output_.poll();
}

void Progress::note(std::string_view message) {
  end_line();
  if (output_.write) output_.write(fmt::format("stoker: {}\n", printable(message)));
}

void Progress::draw(std::uint64_t count, double share, double now) {
  const double seconds = now - started_;
  if (!output_.write || seconds < output_.silent_seconds) return;
  drawn_ = now;
  share = std::clamp(share, 0.0, 1.0);
  std::string state = fmt::format("{:3}% {} {}", static_cast<int>(share * 100), with_commas(count), unit_);
  if (share > 0 && share < 1 && seconds > 2) state += fmt::format(", {} left", duration(seconds / share - seconds));
  if (!output_.is_terminal) return output_.write(fmt::format("stoker: {} {}\n", activity_, state));
  const std::string bar(static_cast<std::size_t>(share * kBarColumns), '#');
  // Padded with spaces, since a notebook knows no code that clears a line.
  output_.write(fmt::format("\r{} [{:.<{}}] {:<42}", activity_, bar, kBarColumns, state));
  line_is_open_ = true;
}

void Progress::end_line() {
  if (std::exchange(line_is_open_, false)) output_.write("\n");
}

}  // namespace stoker::dataset
