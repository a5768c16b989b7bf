#include "stoker/doctor/telemetry/recording.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>
#include <cerrno>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/shortage.h"
#include "stoker/base/unique_fd.h"
#include "stoker/doctor/telemetry/command_reader.h"
#include "stoker/doctor/telemetry/error_text.h"
#include "stoker/doctor/telemetry/serialize.h"
#include "stoker/host/fields.h"

namespace stoker::telemetry {
namespace {

constexpr std::string_view kHeaderStart = R"({"stoker_recording":)";
// A sample of 10,000 processes is about half of this.
constexpr std::size_t kMaxLineBytes = std::size_t{32} << 20;

struct CloseGzip {
  void operator()(gzFile file) const { ::gzclose(file); }
};
using Gzip = std::unique_ptr<gzFile_s, CloseGzip>;

Gzip open_gzip(const std::string& path, int flags, const char* mode, std::string_view action) {
  UniqueFd fd(::open(path.c_str(), flags | O_CLOEXEC, 0600));
  Gzip file(fd ? ::gzdopen(fd.get(), mode) : nullptr);
  if (!file) throw FileError(action, path, errno);
  fd.release();
  return file;
}

// Nothing if the file ends before the line does, or the line is longer than `max_bytes`.
std::optional<std::string> read_line(gzFile file, std::size_t max_bytes) {
  std::string line;
  std::array<char, 4096> chunk;
  while (line.size() < max_bytes && ::gzgets(file, chunk.data(), chunk.size()) != nullptr && chunk[0] != '\0') {
    line += chunk.data();
    if (line.back() == '\n') return line;
  }
  int gzip_error = Z_OK;
  ::gzerror(file, &gzip_error);
  if (gzip_error == Z_MEM_ERROR) throw Shortage(ENOMEM);
  return std::nullopt;
}

std::optional<int> read_version(gzFile file) {
  const auto header = read_line(file, 1);
  if (!header || !header->starts_with(kHeaderStart)) return std::nullopt;
  return host::parse_integer<int>(std::string_view(*header).substr(kHeaderStart.size()));
}

// In a shared folder, another user may have got to the name first, with a file, a link or a pipe to read from.
Gzip create_private(const std::string& path) {
  struct stat entry{};
  const bool exists = ::lstat(path.c_str(), &entry) == 0;
  if (!exists || (S_ISREG(entry.st_mode) && ::unlink(path.c_str()) == 0)) {
    return open_gzip(path, O_WRONLY | O_CREAT | O_EXCL, "wb", "write");
  }
  if (entry.st_uid != ::geteuid() && entry.st_uid != 0) throw FileError("write", path, EACCES);
  if (!is_stream(path)) ::chmod(path.c_str(), 0600);  // The file behind a link of our own.
  return open_gzip(path, O_WRONLY | O_CREAT | O_TRUNC, "wb", "write");
}

}  // namespace

struct Recorder::File {
  std::string path;
  Gzip gzip;

  void write_line(std::string line) const {
    line += '\n';
    const bool written = ::gzwrite(gzip.get(), line.data(), static_cast<unsigned>(line.size())) > 0;
    if (!written || ::gzflush(gzip.get(), Z_SYNC_FLUSH) != Z_OK) throw FileError("write", path, errno);
  }
};

Recorder::Recorder(const std::string& path) {
  struct stat status{};
  const bool has_contents = ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
  if (has_contents && !read_version(open_gzip(path, O_RDONLY, "rb", "read").get())) {
    throw Error("{} exists and is not a Stoker recording; record to another name", path);
  }
  file_ = std::make_unique<File>(File{path, create_private(path)});
  file_->write_line(fmt::format("{}{}}}", kHeaderStart, kRecordingVersion));
}

Recorder::~Recorder() = default;

void Recorder::write(const Sample& sample) { file_->write_line(sample_to_json(sample)); }

struct Replayer::File {
  std::string path;
  Gzip gzip;
  std::size_t samples = 0;
};

Replayer::Replayer(const std::string& path)
    : file_(std::make_unique<File>(File{path, open_gzip(path, O_RDONLY, "rb", "read")})) {
  const auto version = read_version(file_->gzip.get());
  if (!version) throw Error("{} is not a Stoker recording; make one with --record", path);
  if (*version > kRecordingVersion) {
    throw Error("{} is a recording of version {}, and this Stoker reads up to version {}; upgrade Stoker", path,
                *version, kRecordingVersion);
  }
}

Replayer::~Replayer() = default;

std::optional<Sample> Replayer::next() {
  const auto line = read_line(file_->gzip.get(), kMaxLineBytes);
  if (!line && ::gzeof(file_->gzip.get()) != 0) return std::nullopt;
  ++file_->samples;
  int gzip_error = Z_OK;
  ::gzerror(file_->gzip.get(), &gzip_error);
  if (!line && gzip_error == Z_OK) {
    throw Error("{} is damaged at sample {}, which is not a line of up to {} MiB", file_->path, file_->samples,
                kMaxLineBytes >> 20);
  }
  auto sample = line ? sample_from_json(*line) : std::nullopt;
  if (!sample) {
    throw Error(
        "{} is damaged at sample {}, or that is larger than any machine's; copy it again from where it was made",
        file_->path, file_->samples);
  }
  // Earlier releases masked less.
  for (ProcessSample& process : sample->processes) {
    if (process.command_id == 0) mask_again(process);
  }
  for (ProbeEvent& event : sample->events) mask_errors(event);
  return sample;
}

}  // namespace stoker::telemetry
