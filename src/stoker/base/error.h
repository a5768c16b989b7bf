#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace stoker {

// A failure to show to the user: it names the operation, what was expected and what was found.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// A failed system call on a file: "cannot <action> <path>: <the system's reason>".
class FileError : public Error {
 public:
  FileError(std::string_view action, const std::string& path, int error_number)
      : Error("cannot {} {}: {}", action, path, std::generic_category().message(error_number)),
        error_number_(error_number) {}

  int error_number() const { return error_number_; }

 private:
  int error_number_;
};

}  // namespace stoker
