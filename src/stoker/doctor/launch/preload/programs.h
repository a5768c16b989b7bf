#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Whether starting this program would load the library, which then takes itself off LD_PRELOAD. A static program would
// see the variable, and one for another processor or C library would complain. Safe to call after vfork().
bool stoker_takes_preload(const char* program, bool searches_path);

#ifdef __cplusplus
}
#endif
