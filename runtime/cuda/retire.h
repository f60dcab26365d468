/* Memory that its owner has let go of, but that a kernel on any stream of a context may still read.
 * Its owner cannot wait for those: a garbage collector may be freeing it in the middle of a graph's
 * capture, which a wait would spoil. Any thread. */
#pragma once

#include "runtime/cuda/driver.h"

struct retired {
    cu_context context;
    void *memory;
    struct retired *next;
};

/* Takes the struct, which came from malloc(). It makes no call of the driver. */
void retire(struct retired *retired);

/* During a visit. If its context has retired memory, waits for all its streams, and frees that. */
bool retired_free(const struct stream *stream, struct error *err);

/* As `finish` in `struct device_functions`. It frees too. */
bool retired_finish(int index, struct error *err);
