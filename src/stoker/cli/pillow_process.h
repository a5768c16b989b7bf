#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "stoker/base/unique_fd.h"
#include "stoker/loader/codec/judge.h"
#include "stoker/loader/dataset/file_reader.h"

namespace stoker::cli {

// A Python that opens files as the loader does. It is the first that has Pillow of the one beside this program, and
// `python3` and `python` on PATH. It starts with the first question. For one thread.
class PillowProcess {
 public:
  PillowProcess() = default;
  PillowProcess(const PillowProcess&) = delete;
  PillowProcess& operator=(const PillowProcess&) = delete;
  ~PillowProcess() { end(); }

  // Nothing if no Python has Pillow. Throws Shortage.
  std::optional<codec::Judgement> ask(const dataset::Location& location);

 private:
  bool start(const std::string& python);
  std::optional<std::string> read_line();
  // Returns its status.
  int end();

  pid_t pid_ = 0;
  UniqueFd socket_;
  bool has_none_ = false;
};

}  // namespace stoker::cli
