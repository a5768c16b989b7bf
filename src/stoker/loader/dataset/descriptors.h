#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "stoker/base/shortage.h"
#include "stoker/base/unique_fd.h"

// Datasets share a small part of `ulimit -n`, however many of them and of their threads a process has.
namespace stoker::dataset {

// Throws Shortage, or else FileError.
[[noreturn]] void fail_on_file(std::string_view action, const std::string& path, int error_number);

// A thread holds one while it has a file open for a moment. Making one waits while too many others do.
class OpenTurn {
 public:
  OpenTurn();
  OpenTurn(const OpenTurn&) = delete;
  OpenTurn& operator=(const OpenTurn&) = delete;
  ~OpenTurn();

 private:
  int round_ = 0;
};

// What descriptors stay open for. Each has a budget of its own, so that none crowds out another.
enum class KeptFor { kShard, kIndex, kSeekStore };

// Takes `fd` if the budget has room, until the result dies. Otherwise it leaves `fd` alone, and returns null.
std::shared_ptr<const UniqueFd> try_keep(KeptFor use, UniqueFd& fd);

}  // namespace stoker::dataset
