// Any bytes, as an index, are read or found damaged. The one beside shards may have come from anybody.

#include "stoker/loader/dataset/index/index.h"

#include <cstddef>
#include <cstring>

#include "stoker/base/checksum.h"
#include "support/memory_file.h"

namespace {

using namespace stoker::dataset;

// Otherwise nothing would get past them.
void mend_checksums(std::string& file) {
  IndexHeader header{};
  if (file.size() < sizeof(header)) return;
  std::memcpy(&header, file.data(), sizeof(header));
  const std::string_view bytes = file;
  std::uint64_t at = header.table_offset;
  std::uint64_t start = sizeof(header);
  for (std::uint64_t row = 0; row < header.count && at <= file.size() - sizeof(BlockRow); row += kEntriesInBlock) {
    BlockRow block{};
    std::memcpy(&block, &file[at], sizeof(block));
    if (start <= file.size()) block.checksum = stoker::checksum(bytes.substr(start, block.end_offset - start));
    std::memcpy(&file[at], &block, sizeof(block));
    start = block.end_offset;
    at += sizeof(block);
  }
  header.file_size = file.size();
  if (at <= file.size()) header.about_checksum = stoker::checksum(bytes.substr(at));
  header.checksum = stoker::checksum(bytes_of(header).substr(0, offsetof(IndexHeader, checksum)));
  std::memcpy(file.data(), &header, sizeof(header));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(data, data + size);
  mend_checksums(bytes);
  const stoker::test::MemoryFile file(bytes);
  try {
    const Index index(file.fd(), "index");
    if (index.size() > 0) index.at(index.size() / 2);
    index.visit(0, index.size(), [](const Entry&) {});
  } catch (const DamagedIndex&) {
    return 0;
  }
  return 0;
}
