// The two things that Debian's archives need and cannot get from glibc 2.17. The linker's --wrap sends them here.

#include <stdio.h>
#include <sys/stat.h>

#define HIDDEN __attribute__((visibility("hidden")))

// `stat` has been a symbol only since glibc 2.33.
HIDDEN int __wrap_stat(const char* path, struct stat* status) { return __xstat(_STAT_VER, path, status); }

// The archives are compiled for programs, which hold their own copy of `stderr`. A shared module has none.
extern FILE* __real_stderr;
HIDDEN FILE* __wrap_stderr;

__attribute__((constructor(101))) static void copy_stderr(void) { __wrap_stderr = __real_stderr; }
