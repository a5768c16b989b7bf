#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace stoker {

// Uninitialised, cache-line-aligned memory that only grows, so that steady work allocates nothing.
class Scratch {
 public:
  static constexpr std::size_t kAlignment = 64;

  // At least `bytes` of memory. What it held before is lost when it has to grow.
  std::uint8_t* reserve(std::size_t bytes) {
    if (bytes > capacity_ || !data_) {
      data_.reset();
      capacity_ = bytes + bytes / 4;
      data_.reset(static_cast<std::uint8_t*>(::operator new(capacity_, std::align_val_t{kAlignment})));
    }
    return data_.get();
  }

  std::uint8_t* data() const { return data_.get(); }

 private:
  struct Free {
    void operator()(std::uint8_t* data) const { ::operator delete(data, std::align_val_t{kAlignment}); }
  };
  std::unique_ptr<std::uint8_t, Free> data_;
  std::size_t capacity_ = 0;
};

}  // namespace stoker
