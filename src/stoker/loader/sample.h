#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "stoker/dataset/file_reader.h"
#include "stoker/pipeline/runner.h"

namespace stoker::loader {

// Time that the threads spent, summed over them.
struct Timings {
  std::int64_t read_ns = 0;
  std::int64_t decode_ns = 0;
  std::int64_t transform_ns = 0;

  Timings& operator+=(const Timings& other) {
    read_ns += other.read_ns;
    decode_ns += other.decode_ns;
    transform_ns += other.transform_ns;
    return *this;
  }
};

// One image to make. What it points to must last until its batch is finished or cancelled.
struct Sample {
  const pipeline::Pipeline* pipeline = nullptr;
  std::variant<dataset::Location, ImageView> source;
  std::uint64_t key = 0;  // Of its random draws.

  // Where it goes, if it has `size`. Without a destination, the engine sets `size` and `own_memory`.
  std::uint8_t* destination = nullptr;
  Size size;
  std::unique_ptr<std::uint8_t[]> own_memory;
};

// What one thread needs to make samples.
class SampleMaker {
 public:
  // `file` holds the bytes, for a sample that has a path. False if the sample is for Python to make.
  bool make(Sample& sample, std::optional<codec::Bytes> file, Timings& timings);

 private:
  bool load(const Sample& sample, std::optional<codec::Bytes> file);

  pipeline::Runner runner_;
  pipeline::Draft draft_;
};

}  // namespace stoker::loader
