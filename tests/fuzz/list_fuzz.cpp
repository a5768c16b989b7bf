// Any bytes, as a list of paths and labels, are refused or give an index that can be read back.

#include <cstdlib>

#include "stoker/loader/dataset/index/index.h"
#include "stoker/loader/dataset/lists/list_file.h"
#include "support/memory_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stoker::dataset;
  const stoker::test::MemoryFile list({reinterpret_cast<const char*>(data), size});
  const stoker::test::MemoryFile saved;
  IndexWriter writer(saved.fd(), "index", Kind::kList);
  Progress unseen;
  try {
    // The root is no folder, so no relative path leads anywhere.
    writer.finish(read_list({list.path(), list.path()}, writer, unseen));
  } catch (const stoker::Error&) {
    return 0;
  }
  const Index index(saved.fd(), "index");
  const About& about = index.about();
  index.visit(0, index.size(), [&](const Entry& entry) {
    const bool has_class = static_cast<std::uint64_t>(entry.label) < about.classes.size();
    if (entry.name.empty() || (about.labels == Labels::kClasses && !has_class)) std::abort();
  });
  return 0;
}
