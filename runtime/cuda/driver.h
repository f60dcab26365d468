/* NVIDIA's driver, which is loaded when a request first names a GPU. Any thread. */
#pragma once

#include "base/cleanup.h"
#include "kernel/target.h"
#include "runtime/cuda/api.h"
#include "runtime/limits.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): both are parts of a declarator */
#define CU_DECLARE_POINTER(symbol, parameters) cu_result(*symbol) parameters;

/* Call these only during a visit. */
extern struct driver_functions {
    CU_FUNCTIONS(CU_DECLARE_POINTER)
} driver;

/* True for success. Otherwise the message is "the GPU cannot <action>: <the driver's words>". */
bool driver_check(cu_result result, const char *action, struct error *err);

/* As in `struct device_functions`. */
bool driver_find_target(int index, struct target *target, struct error *err);

/* During a visit the thread has a context on the device: the caller's own if it had one, and
 * otherwise the primary one, which frameworks use too. */
struct visit {
    bool has_pushed;
};

#define AUTO_VISIT AUTO(visit_end) struct visit

bool visit_begin(struct visit *visit, int index, struct error *err);
void visit_end(struct visit *visit);

/* These three are for a visit. */
cu_context visit_context(void);
bool stream_is_capturing(const struct stream *stream);
/* The device's pool for opkiln's memory, or NULL if it cannot be had. */
cu_pool driver_pool(int index);
