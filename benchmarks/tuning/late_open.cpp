// Preloaded, it simulates distant storage: opening a file under a folder named `late-storage` takes 20 ms.

#include <dlfcn.h>
#include <sys/types.h>

#include <chrono>
#include <cstring>
#include <thread>

namespace {

int open_late(const char* path, int flags, mode_t mode) {
  static const auto real_open = reinterpret_cast<int (*)(const char*, int, ...)>(::dlsym(RTLD_NEXT, "open64"));
  if (std::strstr(path, "/late-storage/") != nullptr) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return real_open(path, flags, mode);
}

}  // namespace

// Without <fcntl.h> these can name the optional mode, which Linux passes as it would any third argument.
extern "C" [[gnu::visibility("default")]] int open(const char* path, int flags, mode_t mode) {
  return open_late(path, flags, mode);
}

extern "C" [[gnu::visibility("default")]] int open64(const char* path, int flags, mode_t mode) {
  return open_late(path, flags, mode);
}
