#pragma once

#include_next <elf.h>

#define EM_CUDA 190
