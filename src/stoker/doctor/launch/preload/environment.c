#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include "stoker/doctor/launch/preload/environment.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char library[PATH_MAX];
static size_t folder_length;  // Of the library's folder, which is the probe's.
static char* (*next_getenv)(const char*);
static void* interpreter;  // Where Python's own code is mapped, in a process that has it.

char* find_entry(char* const environment[], const char* prefix) {
  const size_t length = strlen(prefix);
  for (; environment != NULL && *environment != NULL; ++environment) {
    if (strncmp(*environment, prefix, length) == 0) return *environment;
  }
  return NULL;
}

const char* library_for(char* const environment[]) {
  // A job that drops or changes the address wants no probe, or is another `stoker run`.
  const char* const address = find_entry(environment, "STOKER_PROBE=");
  if (folder_length == 0 || address == NULL) return NULL;
  if (strncmp(strchr(address, '=') + 1, library, folder_length + 1) != 0) return NULL;
  if (find_entry(environment, "LD_TRACE_LOADED_OBJECTS=") != NULL) return NULL;
  // Stoker may have ended, or the process may have changed its user or its root.
  return access(library, X_OK) == 0 ? library : NULL;
}

static void* object_at(const void* address) {
  Dl_info info;
  return dladdr(address, &info) != 0 ? info.dli_fbase : NULL;
}

// Under `python -S` no sitecustomize would take the folder off sys.path again.
static bool skips_site(char* const* option) {
  for (; *option != NULL && (*option)[0] == '-' && (*option)[1] != '-'; ++option) {
    const char* const letter = *option + strcspn(*option, "ScmWX");
    if (*letter == 'S') return true;
    if (*letter == 'c' || *letter == 'm') return false;
    if (*letter != '\0' && letter[1] == '\0' && option[1] != NULL) ++option;
  }
  return false;
}

extern int Py_IsInitialized(void) __attribute__((weak));  // NOLINT(readability-identifier-naming)

__attribute__((constructor)) static void restore_variable(int argc, char** argv) {
  next_getenv = dlsym(RTLD_NEXT, "getenv");
  char* const entry = find_entry(__environ, STOKER_PRELOAD_ENTRY);
  Dl_info self;
  if (entry == NULL || dladdr(library, &self) == 0 || strlen(self.dli_fname) >= sizeof library) return;
  char* const colon = strrchr(entry, ':');
  if (strcmp(colon != NULL ? colon + 1 : entry + strlen(STOKER_PRELOAD_ENTRY), self.dli_fname) != 0) return;
  stpcpy(library, self.dli_fname);
  folder_length = strrchr(library, '/') - library;
  if (colon != NULL) {
    *colon = '\0';
  } else {
    memcpy(entry, STOKER_SPENT_ENTRY, sizeof STOKER_SPENT_ENTRY - 1);
  }
  if (Py_IsInitialized != NULL && argc > 0 && !skips_site(argv + 1)) interpreter = object_at(Py_IsInitialized);
}

// An allocator may ask before the constructor has run, when dlsym() is not safe to call.
static char* real_getenv(const char* name) {
  if (next_getenv != NULL) return next_getenv(name);
  const size_t length = strlen(name);
  for (char** entry = __environ; entry != NULL && *entry != NULL; ++entry) {
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  }
  return NULL;
}

// Python fills os.environ from the array, and calls this for PYTHONPATH only to build sys.path.
STOKER_EXPORT char* getenv(const char* name) {
  char* const value = real_getenv(name);
  if (interpreter == NULL || strcmp(name, "PYTHONPATH") != 0 || object_at(__builtin_return_address(0)) != interpreter)
    return value;
  const bool is_set = value != NULL && value[0] != '\0';
  char* path = NULL;
  return asprintf(&path, "%.*s%s%s", (int)folder_length, library, is_set ? ":" : "", is_set ? value : "") < 0 ? value
                                                                                                              : path;
}

// A program that is linked to AddressSanitizer would refuse to start behind any other library.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
STOKER_EXPORT const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
