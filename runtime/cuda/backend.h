/* The back end for NVIDIA's GPUs. Only a run, and `devices`, load the driver. */
#pragma once

#include "runtime/backend.h"

extern const struct backend cuda_backend;
