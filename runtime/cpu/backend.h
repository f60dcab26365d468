/* The back end for x86-64 and AArch64. A run goes from execute.c through its sink's file, and then
 * sweep.c, chunks.c and boxes.c, to the kernel. */
#pragma once

#include "runtime/backend.h"

extern const struct backend cpu_backend;
