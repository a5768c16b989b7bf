#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>

namespace stoker {

// The process has run out of descriptors or memory. It is no Error, so that code which takes an Error for a fault of
// the file in hand lets it through.
class Shortage : public std::runtime_error {
 public:
  explicit Shortage(int error_number);
  int error_number() const { return error_number_; }

 private:
  int error_number_;
};

// Throws Shortage if that is what the number means. For a failure that would otherwise be passed over.
void throw_if_shortage(int error_number);

// As try_read_file(), but it throws Shortage rather than take the file for absent.
std::optional<std::string> read_if_present(const std::string& path, std::size_t max_bytes = std::size_t{16} << 20);

}  // namespace stoker
