#include "runtime/backends.h"

#include "runtime/cpu/backend.h"

const struct backend *const backends[N_BACKENDS] = { [BACKEND_CPU] = &cpu_backend };
