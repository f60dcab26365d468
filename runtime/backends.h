/* The list of back ends. */
#pragma once

#include "runtime/backend.h"

extern const struct backend *const backends[N_BACKENDS];
