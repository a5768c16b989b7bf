#pragma once

#include <unistd.h>

#include_next <sys/mman.h>

#define MFD_CLOEXEC 0x0001U

static inline int memfd_create(const char* name, unsigned flags) {
  const long number_on_x86_64 = 319;
  return (int)syscall(number_on_x86_64, name, flags);
}
