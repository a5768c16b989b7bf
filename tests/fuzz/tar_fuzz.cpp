// Any bytes, as a shard, are refused or give samples that lie inside them.

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "stoker/loader/dataset/index/index.h"
#include "stoker/loader/dataset/shards/shard_scan.h"
#include "stoker/loader/dataset/shards/tar.h"
#include "support/memory_file.h"

namespace {

using namespace stoker::dataset;

// A changed header would never get past its checksum.
void mend_checksums(std::string& tar) {
  for (std::size_t start = 0; start + kTarBlock <= tar.size(); start += kTarBlock) {
    if (tar.compare(start + 257, 5, "ustar") != 0) continue;
    auto* header = reinterpret_cast<unsigned char*>(&tar[start]);
    std::fill_n(header + 148, 8, ' ');
    tar.replace(start + 148, 6, fmt::format("{:06o}", std::accumulate(header, header + kTarBlock, 0)));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(data, data + size);
  mend_checksums(bytes);
  const stoker::test::MemoryFile tar(bytes);
  const stoker::test::MemoryFile saved;
  IndexWriter writer(saved.fd(), "index", Kind::kShards);
  Progress unseen;
  try {
    About about = scan_shards({tar.path()}, {}, writer, unseen);
    about.sources = {{tar.path()}};
    writer.finish(about);
  } catch (const stoker::Error&) {
    return 0;
  }
  const Index index(saved.fd(), "index");
  index.visit(0, index.size(), [&](const Entry& entry) {
    if (entry.offset > size || entry.size > size - entry.offset) std::abort();
  });
  return 0;
}
