#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stoker {

// The first `max_bytes` of a file, or nothing if it cannot be read. Also for files that report no size, as in /proc.
std::optional<std::string> try_read_file(const std::string& path, std::size_t max_bytes = std::size_t{16} << 20);

// Writes all of `bytes`. Returns false with errno set if it cannot.
bool write_all(int fd, std::string_view bytes);

// Fills `out` from `offset`, or as much of it as the file has, and returns how much. Nothing, with errno set, on an
// error.
std::optional<std::size_t> read_at(int fd, std::uint64_t offset, void* out, std::size_t size);

// Whether the path is a device or a pipe, which can be neither replaced nor read twice.
bool is_stream(const std::string& path);

// Replaces the file by way of a temporary name. A new file is private, and no other is more readable than it was.
// Devices and pipes (/dev/stdout) are written directly. Throws FileError.
void write_file_atomically(const std::string& path, std::string_view contents);

}  // namespace stoker
