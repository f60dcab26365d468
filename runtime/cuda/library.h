/* PTX that the driver has loaded, for every context. It is never unloaded, since a CUDA graph may
 * launch it long after our last reference has gone. So a process loads each text once. Any thread.
 */
#pragma once

#include "runtime/cuda/driver.h"

/* The kernel of this name in the PTX, or NULL. */
cu_kernel library_kernel(const char *text, const char *name, struct error *err);
