#include "runtime/backends.h"

#include "runtime/cpu/backend.h"
#include "runtime/cuda/backend.h"

const struct backend *const backends[N_BACKENDS] = {
    [BACKEND_CPU] = &cpu_backend, [BACKEND_CUDA] = &cuda_backend
};
