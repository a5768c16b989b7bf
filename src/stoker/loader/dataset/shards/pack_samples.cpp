#include "stoker/loader/dataset/shards/pack_samples.h"

#include <sys/stat.h>

#include <cerrno>

#include "stoker/base/checksum.h"
#include "stoker/base/file.h"
#include "stoker/base/keyed_random.h"
#include "stoker/base/parallel.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/read_failure.h"
#include "stoker/loader/dataset/shards/tar.h"

namespace stoker::dataset {
namespace {

std::uint64_t key_of(std::initializer_list<std::uint64_t> parts) {
  std::uint64_t key = 0;
  for (const std::uint64_t part : parts) key = KeyedRandom::derive(key, part);
  return key;
}

// WebDataset's readers choose members by extension, so a JPEG is always a ".jpg". Decoders go by content.
std::string extension_for(std::string_view name, std::string_view contents) {
  if (contents.starts_with("\xFF\xD8\xFF")) return "jpg";
  if (!has_image_extension(name)) return contents.starts_with("\x89PNG") ? "png" : "jpg";
  const std::string extension = lower_case(name.substr(name.rfind('.') + 1));
  return extension == "jpeg" ? "jpg" : extension;
}

}  // namespace

PackSamples::PackSamples(const Dataset& dataset, const PackOptions& options)
    : dataset_(dataset),
      job_key_(key_of(
          {options.shard_bytes, options.rewrite_key, static_cast<std::uint64_t>(dataset.index().about().labels)})) {
  if (options.shuffle) shuffle_.emplace(dataset.size(), 0);
}

Entry PackSamples::entry_at(std::uint64_t place) const { return dataset_.at(shuffle_ ? (*shuffle_)(place) : place); }

std::uint64_t PackSamples::stamp(std::uint64_t place, const Entry& entry) const {
  struct stat status{};
  if (::stat(dataset_.location(entry).path.c_str(), &status) != 0) {
    throw_if_shortage(errno);
    return 0;
  }
  return key_of({job_key_, place, checksum(entry.name), static_cast<std::uint64_t>(entry.label),
                 static_cast<std::uint64_t>(status.st_size), static_cast<std::uint64_t>(status.st_mtim.tv_sec),
                 static_cast<std::uint64_t>(status.st_mtim.tv_nsec)});
}

std::uint64_t PackSamples::stamps(std::uint64_t first, std::uint64_t end, const std::function<void()>& tick) const {
  std::atomic<std::uint64_t> sum = 0;
  const auto add = [&](std::size_t number, const Stop&) { sum += stamp(first + number, entry_at(first + number)); };
  for_each_number(end - first, kStorageThreads, add, tick);
  return sum;
}

void PackSamples::make(std::uint64_t place, const PackOptions::Rewrite& rewrite, Scratch& memory,
                       PackedSample& sample) const {
  const Entry source = entry_at(place);
  const Location location = dataset_.location(source);
  sample.stamp = stamp(place, source);
  errno = EINVAL;
  const auto file = is_stream(location.path) ? std::nullopt : read_file(location.path, memory);
  if (!file) {
    throw Error("cannot pack {}: {}; `stoker check` lists all such files", location.path,
                why_unreadable(location, errno));
  }
  const std::optional<std::string> rewritten = rewrite ? rewrite(*file) : std::nullopt;
  const std::string_view contents =
      rewritten ? *rewritten : std::string_view(reinterpret_cast<const char*>(file->data()), file->size());

  const std::string key = fmt::format("{:09}.", place);
  sample.entry = {.name = key + extension_for(rewritten ? "" : source.name, contents),
                  .label = source.label,
                  .size = contents.size(),
                  .checksum = checksum(contents),
                  .origin = source.name};
  sample.members.clear();
  const Labels labels = dataset_.index().about().labels;
  if (labels == Labels::kReals) {
    std::string number = fmt::format("{}", std::bit_cast<double>(source.label));
    if (number.find_first_of(".e") == std::string::npos) number += ".0";
    append_tar_member(sample.members, key + "json", number);
  } else if (labels != Labels::kNone) {
    append_tar_member(sample.members, key + "cls", std::to_string(source.label));
  }
  sample.entry.offset = append_tar_member(sample.members, sample.entry.name, contents);
}

}  // namespace stoker::dataset
