// Compares Stoker's readers of tar and zip with libarchive, on the two jobs that they have.
//
// archives ROUNDS SHARD.tar    finds where each member lies, as the index does
// archives ROUNDS WHEEL.whl    reads the kernels' targets in each library, as `stoker env` does

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "stoker/base/clock.h"
#include "stoker/base/error.h"
#include "stoker/base/parse_number.h"
#include "stoker/doctor/binaries/library.h"
#include "stoker/doctor/binaries/zip.h"
#include "stoker/loader/dataset/shards/tar.h"

namespace stoker {
namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

Archive open_archive(const std::string& path, std::size_t block_bytes) {
  Archive reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_zip_seekable(reader.get());
  if (archive_read_open_filename(reader.get(), path.c_str(), block_bytes) != ARCHIVE_OK) {
    throw Error("cannot read {}: {}", path, archive_error_string(reader.get()));
  }
  return reader;
}

// libarchive reads only forwards, so going back means opening the member again.
class StreamedMember final : public binaries::ByteSource {
 public:
  StreamedMember(std::string path, std::string name) : path_(std::move(path)), name_(std::move(name)) { rewind(); }
  std::uint64_t size() const override { return size_; }

 private:
  void rewind() {
    reader_ = open_archive(path_, 1 << 20);
    archive_entry* entry = nullptr;
    while (archive_read_next_header(reader_.get(), &entry) == ARCHIVE_OK && archive_entry_pathname(entry) != name_) {
    }
    size_ = archive_entry_size(entry);
    position_ = 0;
    block_.clear();
  }

  void fill(std::uint64_t offset, std::string& bytes) override {
    if (offset < position_) rewind();
    for (std::size_t done = 0; done < bytes.size();) {
      while (offset + done >= position_ + block_.size()) {
        position_ += block_.size();
        block_.resize(64 << 10);
        const la_ssize_t count = archive_read_data(reader_.get(), block_.data(), block_.size());
        if (count <= 0) throw Error("{} is cut short", name_);
        block_.resize(count);
      }
      done += block_.copy(bytes.data() + done, bytes.size() - done, offset + done - position_);
    }
  }

  std::string path_, name_, block_;
  Archive reader_{nullptr, archive_read_free};
  std::uint64_t size_ = 0, position_ = 0;
};

std::size_t count_members(const std::string& path, bool with_libarchive) {
  std::size_t count = 0;
  if (with_libarchive) {
    const Archive reader = open_archive(path, 4096);
    for (archive_entry* entry = nullptr; archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;) ++count;
  } else {
    for (dataset::TarReader reader(path); reader.next();) ++count;
  }
  return count;
}

std::size_t count_containers(const std::string& path, bool with_libarchive) {
  const binaries::ZipArchive zip(binaries::open_file(path));
  std::size_t count = 0;
  for (const auto& member : zip.members()) {
    if (member.name.find(".so") == std::string::npos) continue;
    const auto open = [&]() -> std::unique_ptr<binaries::ByteSource> {
      return with_libarchive ? std::make_unique<StreamedMember>(path, member.name) : zip.open(member);
    };
    count += binaries::read_library(member.name, open).containers.size();
  }
  return count;
}

void compare(int rounds, const std::string& path) {
  const auto job = path.ends_with(".tar") ? count_members : count_containers;
  std::vector<double> ratios;
  for (int round = 0; round < rounds; ++round) {
    const double start = monotonic_seconds();
    const std::size_t ours = job(path, false);
    const double middle = monotonic_seconds();
    if (job(path, true) != ours) throw Error("the two readers disagree on {}", path);
    ratios.push_back((monotonic_seconds() - middle) / (middle - start));
  }
  std::ranges::sort(ratios);
  fmt::print("libarchive takes {:.2f} times as long ({:.2f} to {:.2f})\n", ratios[ratios.size() / 2], ratios.front(),
             ratios.back());
}

}  // namespace
}  // namespace stoker

int main(int argc, char** argv) try {
  const int rounds = argc == 3 ? stoker::parse_number<int>(argv[1]).value_or(0) : 0;
  if (rounds < 1) throw stoker::Error("usage: archives ROUNDS SHARD.tar|WHEEL.whl");
  stoker::compare(rounds, argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
