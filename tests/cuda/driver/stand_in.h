/* What the stand-in libcuda.so.1 offers beside NVIDIA's API.
 *
 * It runs the host code that the stand-in worker adds to an image, and is stricter than a GPU:
 *
 * - Work stays in its stream's queue until something waits for it.
 * - New memory holds noise, and lies between pages that cannot be touched. Host code cannot touch
 *   it at all, and a kernel cannot touch the host's memory or another device's.
 * - Blocks, warps and lanes run in shuffled orders, each as far ahead of the others as it may.
 * - A kernel that breaks a rule of the GPU ends the process, with a message.
 *
 * It reads these from the environment:
 *
 *   STAND_IN_CUDA_VERSION   what cuDriverGetVersion() gives; by default 13000
 *   STAND_IN_DEVICES        the devices' capabilities; by default "90,75", and "" for no device
 *   STAND_IN_REPORT         a file, to which it adds a line "launches allocations" at exit */
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>

/* Every driver has this, but the header hides it behind later forms. */
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);

/* One of these counts:
 *
 *   "launches"      the calls of cuLaunchKernel() that succeeded
 *   "waits"         the calls that wait for a device, whether or not it had work
 *   "allocations"   those that have been made and not yet freed, by the order of the calls
 *   "libraries"     the calls of cuLibraryLoadData() that succeeded */
long stand_in_count(const char *name);

/* Later launches run only the first and last `n` blocks of their grids. With 0, they run all. */
void stand_in_run_only_ends(unsigned n);
#pragma GCC visibility pop
