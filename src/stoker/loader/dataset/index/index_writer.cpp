#include "stoker/loader/dataset/index/index_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <utility>

#include "stoker/base/checksum.h"
#include "stoker/base/file.h"
#include "stoker/base/text.h"

namespace stoker::dataset {
namespace {

constexpr std::size_t kWriteBytes = std::size_t{256} << 10;

using DraftSize = std::uint16_t;

void put_number(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

void put_text(std::string& out, std::string_view text) {
  put_number(out, text.size());
  out += text;
}

// Only what differs from the name before.
void put_name(std::string& out, std::string_view name, std::string& last) {
  if (name.size() > kMaxNameBytes) {
    throw Error("the name {} is longer than {} bytes", truncate_width(printable(name), 80), kMaxNameBytes);
  }
  constexpr std::size_t kStep = 8;
  std::size_t shared = 0;
  while (shared + kStep <= std::min(name.size(), last.size()) && std::memcmp(&name[shared], &last[shared], kStep) == 0)
    shared += kStep;
  shared = std::ranges::mismatch(name.substr(shared), std::string_view(last).substr(shared)).in1 - name.begin();
  put_number(out, shared);
  put_text(out, name.substr(shared));
  last = name;
}

void put_list(std::string& out, const std::vector<About::Named>& list) {
  put_number(out, list.size());
  for (const auto& [name, number] : list) {
    put_text(out, name);
    put_number(out, number);
  }
}

}  // namespace

IndexWriter::IndexWriter(int fd, std::string path, Kind kind)
    : fd_(fd), path_(std::move(path)), kind_(kind), unwritten_(sizeof(IndexHeader), '\0') {
  block_start_ = unwritten_.size();
}

void IndexWriter::add(const Entry& entry) {
  put_name(unwritten_, entry.name, last_name_);
  put_number(unwritten_, static_cast<std::uint64_t>(entry.label) + 1);
  if (kind_ == Kind::kShards) {
    for (const std::uint64_t number : {entry.shard, entry.offset, entry.size, entry.label_size}) {
      put_number(unwritten_, number);
    }
    put_text(unwritten_, entry.checksum ? bytes_of(*entry.checksum) : "");
    put_name(unwritten_, entry.origin, last_origin_);
  }
  if (++count_ % kEntriesInBlock == 0) end_block();
}

// Until `relabel`, an entry is the size of its name's field, that field, and the draft. As that takes no less room than
// the entry will, the file can be rewritten in place.
void IndexWriter::add_draft(std::string_view name, std::int64_t draft) {
  const std::size_t start = unwritten_.size();
  unwritten_.append(sizeof(DraftSize), '\0');
  put_name(unwritten_, name, last_name_);
  const auto size = static_cast<DraftSize>(unwritten_.size() - start - sizeof(DraftSize));
  std::memcpy(&unwritten_[start], &size, sizeof(size));
  unwritten_ += bytes_of(draft);
  if (++count_ % kEntriesInBlock == 0) end_block();
}

void IndexWriter::relabel(const std::function<std::int64_t(std::int64_t)>& label_of) {
  if (unwritten_.size() > block_start_) end_block();
  flush();
  std::uint64_t start = written_ = sizeof(IndexHeader);
  if (::lseek(fd_, static_cast<off_t>(start), SEEK_SET) < 0) throw IndexWriteError("write", path_, errno);
  std::string window;
  std::string_view unread;
  for (const BlockRow& row : std::exchange(table_, {})) {
    const std::size_t bytes = row.end_offset - start;
    if (unread.size() < bytes) {
      window.resize(std::max(bytes, kWriteBytes));
      unread = {window.data(), read_at(fd_, start, window.data(), window.size()).value_or(0)};
    }
    const std::string_view block = unread.substr(0, bytes);
    if (checksum(block) != row.checksum) throw IndexWriteError("read back", path_, EIO);
    unread.remove_prefix(block.size());
    start = row.end_offset;
    for (std::size_t at = 0; at < block.size();) {
      DraftSize size = 0;
      std::int64_t draft = 0;
      std::memcpy(&size, &block[at], sizeof(size));
      std::memcpy(&draft, &block[at + sizeof(size) + size], sizeof(draft));
      unwritten_.append(&block[at + sizeof(size)], size);
      put_number(unwritten_, static_cast<std::uint64_t>(label_of(draft)) + 1);
      at += sizeof(size) + size + sizeof(draft);
    }
    end_block();
  }
  flush();
  if (::ftruncate(fd_, static_cast<off_t>(written_)) != 0) throw IndexWriteError("write", path_, errno);
}

void IndexWriter::end_block() {
  table_.push_back({written_ + unwritten_.size(), checksum(std::string_view(unwritten_).substr(block_start_))});
  if (unwritten_.size() >= kWriteBytes) flush();
  block_start_ = unwritten_.size();
  last_name_.clear();
  last_origin_.clear();
}

void IndexWriter::flush() {
  if (!write_all(fd_, unwritten_)) throw IndexWriteError("write", path_, errno);
  written_ += unwritten_.size();
  unwritten_.clear();
  block_start_ = 0;
}

void IndexWriter::finish(const About& about) {
  if (unwritten_.size() > block_start_) end_block();
  flush();
  const std::string_view table(reinterpret_cast<const char*>(table_.data()), table_.size() * sizeof(BlockRow));
  std::string tail;
  put_number(tail, static_cast<std::uint64_t>(about.labels));
  put_text(tail, about.label_member);
  put_number(tail, about.integer_bound);
  put_number(tail, about.pack_stamp);
  put_list(tail, about.classes);
  put_list(tail, about.sources);
  put_number(tail, about.left_out.size());
  for (const auto& [reason, name, count] : about.left_out) {
    put_number(tail, reason);
    put_text(tail, name);
    put_number(tail, count);
  }

  IndexHeader header{.version = kIndexVersion,
                     .kind = kind_,
                     .count = count_,
                     .table_offset = written_,
                     .file_size = written_ + table.size() + tail.size(),
                     .fingerprint = checksum(table),
                     .about_checksum = checksum(tail)};
  std::ranges::copy(kIndexMagic, header.magic.begin());
  header.checksum = checksum(bytes_of(header).substr(0, offsetof(IndexHeader, checksum)));
  if (!write_all(fd_, table) || !write_all(fd_, tail) || ::lseek(fd_, 0, SEEK_SET) != 0 ||
      !write_all(fd_, bytes_of(header))) {
    throw IndexWriteError("write", path_, errno);
  }
}

}  // namespace stoker::dataset
