#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include "stoker/doctor/launch/preload/programs.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// This library's or program's own header, which the linker provides.
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));  // NOLINT(bugprone-reserved-identifier)

enum { kMostInterpreters = 5, kHeadBytes = 256 };  // As in the kernel.

enum Answer { kNotAProgram, kNo, kYes };

static bool has_glibcs_loader(int fd) {
  ElfW(Ehdr) header;
  if (pread(fd, &header, sizeof header, 0) != sizeof header || header.e_machine != __ehdr_start.e_machine ||
      header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS]) {
    return false;
  }
  for (size_t index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment;
    const off_t offset = (off_t)(header.e_phoff + index * sizeof segment);
    if (pread(fd, &segment, sizeof segment, offset) != sizeof segment) return false;
    if (segment.p_type != PT_INTERP) continue;
    char loader[2 * kHeadBytes] = {0};
    return pread(fd, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0 && strstr(loader, "/ld") != NULL &&
           strstr(loader, "/ld-musl") == NULL;
  }
  return false;
}

static enum Answer examine(const char* path, int depth) {
  if (depth > kMostInterpreters || access(path, X_OK) != 0) return kNotAProgram;
  const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) return kNo;
  char head[kHeadBytes + 1] = {0};
  const bool is_file = pread(fd, head, kHeadBytes, 0) >= 0;
  const bool is_elf = strncmp(head, ELFMAG, SELFMAG) == 0;
  const bool loads = is_elf && has_glibcs_loader(fd);
  close(fd);
  if (!is_file) return kNotAProgram;
  if (is_elf) return loads ? kYes : kNo;
  if (strncmp(head, "#!", 2) != 0) return examine("/bin/sh", depth + 1);
  char* const interpreter = head + 2 + strspn(head + 2, " \t");
  interpreter[strcspn(interpreter, " \t\n")] = '\0';
  return examine(interpreter, depth + 1);
}

bool stoker_takes_preload(const char* program, bool searches_path) {
  if (!searches_path || strchr(program, '/') != NULL) return examine(program, 0) == kYes;
  const char* folder = getenv("PATH");
  if (folder == NULL) folder = "/bin:/usr/bin";
  while (true) {
    const size_t length = strcspn(folder, ":");
    char path[PATH_MAX];
    if (length + strlen(program) + 2 <= sizeof path) {
      stpcpy(stpcpy(mempcpy(path, folder, length), length > 0 ? "/" : ""), program);
      const enum Answer answer = examine(path, 0);
      if (answer != kNotAProgram) return answer == kYes;
    }
    if (folder[length] == '\0') return false;
    folder += length + 1;
  }
}
