#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/loader/codec/judge.h"
#include "stoker/loader/dataset/dataset.h"

namespace stoker::engine {

inline constexpr std::string_view kOutOfMemory =
    "memory ran out, which is no fault of the file; allow more, or use fewer --threads";

struct CheckReport {
  struct File {
    std::uint64_t row;
    std::string path;
    std::string reason;
  };

  // Both in the dataset's order.
  std::vector<File> bad;        // The loader would raise.
  std::vector<File> unchecked;  // Pillow could have said, but was not there to ask, or memory ran out.
};

// Pillow's verdict on a sample, or nothing if there is no Pillow.
using AskPillow = std::function<std::optional<codec::Judgement>(const dataset::Location&)>;

// Reads and decodes every sample. Pillow has the last word on each that the decoders do not pass: `pillows` threads
// each make their own AskPillow.
CheckReport check_dataset(const dataset::Dataset& dataset, int threads, int pillows,
                          const std::function<AskPillow()>& make_pillow, dataset::Progress& progress);

}  // namespace stoker::engine
