#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace stoker::dataset {

// A progress bar on a terminal, or a line now and then in a log. For one thread. A default one shows nothing.
class Progress {
 public:
  struct Output {
    std::function<void(std::string_view)> write;
    std::function<void()> poll;  // Called often; it may throw to end the work.
    bool is_terminal = false;
    double silent_seconds = 0;  // Work that is over sooner is not shown.
  };

  Progress() = default;
  explicit Progress(Output output) : output_(std::move(output)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // As in "packing", "files".
  void start(std::string activity, std::string unit);
  // `share` is the part of the work that is done.
  void update(std::uint64_t count, double share);
  void finish(std::uint64_t count);

  // Only gives the caller its chance to end the work.
  void poll() const;
  // Something that the user should know, on a line of its own.
  void note(std::string_view message);

 private:
  void draw(std::uint64_t count, double share, double now);
  void end_line();

  Output output_;
  std::string activity_;
  std::string unit_;
  double started_ = 0;
  double drawn_ = 0;
  bool line_is_open_ = false;
};

// "1,281,167".
std::string with_commas(std::uint64_t number);

}  // namespace stoker::dataset
