#include "stoker/doctor/launch/own_title.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "stoker/host/proc_fs.h"

namespace stoker::launch {

void drop_from_own_title(const std::vector<std::string>& command) {
  const std::string title = host::ProcFs().read(::getpid(), "cmdline").value_or("");
  std::string tail;
  for (const std::string& word : command) tail.append(word).push_back('\0');
  // The kernel reads the title from argv's own strings. Under an explicit ld.so, argv[0] is not the first of them.
  char* const words = program_invocation_name;
  if (title.size() <= tail.size() || !title.ends_with(tail) || std::strcmp(words, title.c_str()) != 0) return;
  std::memset(words + title.size() - tail.size(), 0, tail.size());
}

}  // namespace stoker::launch
