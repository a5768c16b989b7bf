#include "stoker/loader/sample.h"

#include "stoker/base/clock.h"

namespace stoker::loader {

bool SampleMaker::load(const Sample& sample, std::optional<codec::Bytes> file) {
  const pipeline::Pipeline& pipeline = *sample.pipeline;
  pipeline::KeyedDraws draws(sample.key);
  if (const auto* pixels = std::get_if<ImageView>(&sample.source)) {
    pipeline.draw(pixels->size(), draws, draft_);
    runner_.take(pipeline, draft_, *pixels);
    return true;
  }
  const std::optional<Size> size = file ? runner_.open(pipeline, *file) : std::nullopt;
  if (!size) return false;
  pipeline.draw(*size, draws, draft_);
  return runner_.decode(pipeline, draft_);
}

bool SampleMaker::make(Sample& sample, std::optional<codec::Bytes> file, Timings& timings) {
  try {
    const std::int64_t start_ns = monotonic_ns();
    if (!load(sample, file) || (sample.destination != nullptr && draft_.size() != sample.size)) return false;
    const std::int64_t loaded_ns = file ? monotonic_ns() : start_ns;
    if (sample.destination == nullptr) {
      sample.own_memory = std::make_unique_for_overwrite<std::uint8_t[]>(sample.pipeline->output_bytes(draft_));
      sample.size = draft_.size();
    }
    runner_.finish(*sample.pipeline, draft_, sample.own_memory ? sample.own_memory.get() : sample.destination);
    timings.decode_ns += loaded_ns - start_ns;
    timings.transform_ns += monotonic_ns() - loaded_ns;
    return true;
  } catch (const std::exception&) {
    // Python makes the sample again, and meets the same trouble where it can be raised.
    return false;
  }
}

}  // namespace stoker::loader
