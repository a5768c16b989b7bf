#pragma once

#include <memory>
#include <optional>
#include <string>

#include "stoker/doctor/telemetry/sample.h"

// A recording is gzip-compressed JSON Lines: a header, then one Sample a line, flushed as it is written. So it is
// readable up to its last whole sample after a crash. See docs/reference/formats.md.
namespace stoker::telemetry {

inline constexpr int kRecordingVersion = 1;

class Recorder {
 public:
  // Starts a new recording, readable by this user alone. Throws Error, also rather than overwrite a file that is not
  // a recording.
  explicit Recorder(const std::string& path);
  ~Recorder();

  // Throws Error, as on a full disk. What was written before stays readable.
  void write(const Sample& sample);

 private:
  struct File;
  std::unique_ptr<File> file_;
};

class Replayer {
 public:
  // Throws Error if the file is not a recording, or is from a later version.
  explicit Replayer(const std::string& path);
  ~Replayer();

  // Nothing at the end, or where the file was cut short. Throws Error at a sample that is whole but damaged.
  std::optional<Sample> next();

 private:
  struct File;
  std::unique_ptr<File> file_;
};

}  // namespace stoker::telemetry
