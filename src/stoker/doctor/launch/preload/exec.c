// The C library's ways of starting a program, each of which hands this library on. Most may be called after vfork(), so
// they take no lock and use only the stack.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stoker/doctor/launch/preload/environment.h"
#include "stoker/doctor/launch/preload/programs.h"

enum { kMostEntries = 16384, kMostArgumentBytes = 128 << 10 };

static struct {
  __typeof__(execve)* execve;
  __typeof__(execvpe)* execvpe;
  __typeof__(posix_spawn)* posix_spawn;
  __typeof__(posix_spawnp)* posix_spawnp;
  __typeof__(system)* system;
  __typeof__(popen)* popen;
} next;

// Before glibc 2.36, dlsym() gives a function's oldest version, and that of posix_spawn() behaves differently.
static void* find_spawn(const char* name) {
  void* const function = dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
  return function != NULL ? function : dlsym(RTLD_NEXT, name);
}

// Also called on use, since another library's constructor may start a program first.
__attribute__((constructor)) static void find_next(void) {
  if (next.popen != NULL) return;
  next.posix_spawn = find_spawn("posix_spawn");
  next.posix_spawnp = find_spawn("posix_spawnp");
  next.execve = dlsym(RTLD_NEXT, "execve");
  next.execvpe = dlsym(RTLD_NEXT, "execvpe");
  next.system = dlsym(RTLD_NEXT, "system");
  next.popen = dlsym(RTLD_NEXT, "popen");
}

struct Start {
  const char* program;
  bool searches_path;
  char* const* argv;
  // For posix_spawn().
  bool spawns;
  pid_t* pid;
  const posix_spawn_file_actions_t* actions;
  const posix_spawnattr_t* attributes;
};

static int start_as_given(const struct Start* how, char* const environment[]) {
  if (!how->spawns) return (how->searches_path ? next.execvpe : next.execve)(how->program, how->argv, environment);
  return (how->searches_path ? next.posix_spawnp : next.posix_spawn)(how->pid, how->program, how->actions,
                                                                     how->attributes, how->argv, environment);
}

static int start(const struct Start* how, char* const environment[]) {
  find_next();
  const char* const library = library_for(environment);
  size_t count = 0;
  while (library != NULL && environment[count] != NULL) ++count;
  if (library == NULL || count > kMostEntries || !stoker_takes_preload(how->program, how->searches_path))
    return start_as_given(how, environment);

  // The job's own libraries stay in front.
  const char* const own = find_entry(environment, STOKER_PRELOAD_ENTRY);
  const char* const front = own != NULL ? own : STOKER_PRELOAD_ENTRY;
  char preload[strlen(front) + strlen(library) + 2];
  stpcpy(stpcpy(stpcpy(preload, front), own != NULL ? ":" : ""), library);

  char* entries[count + 2];
  char** end = entries;
  for (char* const* entry = environment; *entry != NULL; ++entry) {
    if (strncmp(*entry, STOKER_SPENT_ENTRY, strlen(STOKER_SPENT_ENTRY)) != 0) *end++ = *entry == own ? preload : *entry;
  }
  if (own == NULL) *end++ = preload;
  *end = NULL;
  return start_as_given(how, entries);
}

STOKER_EXPORT int execve(const char* path, char* const argv[], char* const envp[]) {
  return start(&(struct Start){path, false, argv}, envp);
}

STOKER_EXPORT int execvpe(const char* file, char* const argv[], char* const envp[]) {
  return start(&(struct Start){file, true, argv}, envp);
}

STOKER_EXPORT int execv(const char* path, char* const argv[]) {
  return start(&(struct Start){path, false, argv}, __environ);
}

STOKER_EXPORT int execvp(const char* file, char* const argv[]) {
  return start(&(struct Start){file, true, argv}, __environ);
}

STOKER_EXPORT int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* file_actions,
                              const posix_spawnattr_t* attrp, char* const argv[], char* const envp[]) {
  return start(&(struct Start){path, false, argv, true, pid, file_actions, attrp}, envp);
}

STOKER_EXPORT int posix_spawnp(pid_t* pid, const char* file, const posix_spawn_file_actions_t* file_actions,
                               const posix_spawnattr_t* attrp, char* const argv[], char* const envp[]) {
  return start(&(struct Start){file, true, argv, true, pid, file_actions, attrp}, envp);
}

static int start_listed(struct Start how, const char* first, va_list* rest, bool ends_with_environment) {
  va_list counted;
  va_copy(counted, *rest);
  size_t count = 0;
  for (const char* word = first; word != NULL; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  char* argv[count + 1];
  argv[0] = (char*)first;
  for (size_t index = 1; index <= count; ++index) argv[index] = va_arg(*rest, char*);
  how.argv = argv;
  return start(&how, ends_with_environment ? va_arg(*rest, char* const*) : __environ);
}

#define STOKER_LISTED_EXEC(name, program, searches_path, ends_with_environment)                                 \
  STOKER_EXPORT int name(const char*(program), const char* arg, ...) {                                          \
    va_list rest;                                                                                               \
    va_start(rest, arg);                                                                                        \
    const int result = start_listed((struct Start){program, searches_path}, arg, &rest, ends_with_environment); \
    va_end(rest);                                                                                               \
    return result;                                                                                              \
  }

STOKER_LISTED_EXEC(execl, path, false, false)
STOKER_LISTED_EXEC(execle, path, false, true)
STOKER_LISTED_EXEC(execlp, file, true, false)

// system() and popen() start their shell by a call that cannot be replaced, so that shell is told to become another,
// with the library. The path is not spelled out, since every user can read a command line. Null if the command is to
// run as it is.
static char* with_library(const char* command) {
  static const char kFront[] =
      "unset STOKER_LIB; export LD_PRELOAD=\"${LD_PRELOAD+$LD_PRELOAD:}${STOKER_PROBE%/*}/preload.so\"; "
      "exec /bin/sh -c -- '";
  static const char kBack[] = "' sh";
  find_next();
  if (command == NULL || library_for(__environ) == NULL || !stoker_takes_preload("/bin/sh", false)) return NULL;
  const size_t most_bytes = sizeof kFront + 4 * strlen(command) + sizeof kBack;
  char* const script = most_bytes < kMostArgumentBytes ? malloc(most_bytes) : NULL;
  if (script == NULL) return NULL;
  char* end = stpcpy(script, kFront);
  for (; *command != '\0'; ++command) end = *command == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, command, 1);
  stpcpy(end, kBack);
  return script;
}

STOKER_EXPORT int system(const char* command) {
  char* const script = with_library(command);
  const int status = next.system(script != NULL ? script : command);
  free(script);
  return status;
}

STOKER_EXPORT FILE* popen(const char* command, const char* modes) {
  char* const script = with_library(command);
  FILE* const stream = next.popen(script != NULL ? script : command, modes);
  free(script);
  return stream;
}
