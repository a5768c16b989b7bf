#pragma once

// The library that carries the probe into a Python that has no Stoker, without the job seeing a changed variable. It
// takes itself off LD_PRELOAD before main() runs, puts itself back for each program that is started, and shows the
// probe's folder on PYTHONPATH to the interpreter's start-up code alone.

#include <stdbool.h>

#define STOKER_EXPORT __attribute__((visibility("default")))

// Where the job had no LD_PRELOAD, the entry is renamed in place to this, which is as long. Removing it would mislead
// the runtimes that find the auxiliary vector by the end of the environment.
#define STOKER_SPENT_ENTRY "STOKER_LIB="
#define STOKER_PRELOAD_ENTRY "LD_PRELOAD="

// The first entry that starts with `prefix`, or null.
char* find_entry(char* const environment[], const char* prefix);

// This library's path, if a program with that environment is to get it. Otherwise null.
const char* library_for(char* const environment[]);
