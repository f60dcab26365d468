/* What opkiln/torch/_switch.py sets and reads. It makes one of these calls at a time, while any
 * thread may be in PyTorch. */
#pragma once

#include <opkiln.h>

struct override;

/* Hears that a call of `name` is left to PyTorch. It is a failure if opkiln could not work at all.
 */
typedef void listener(const char *name, const char *reason, bool is_failure);

/* Puts the gates in the dispatcher for good, switched off. `library` is a dlopen() handle from
 * which PyTorch's symbols can be reached. Returns NULL, or what went wrong. */
OPKILN_API const char *opkiln_torch_install(void *library, listener *listen);

/* A negative `min_elements` is off. Unless `explains`, the listener hears only of failures. */
OPKILN_API void opkiln_torch_switch(int64_t min_elements, bool explains);

/* The name of an operator that we take, and how often our kernel has run it. NULL past the last. */
OPKILN_API const char *opkiln_torch_operator(size_t index, int64_t *n_runs);

/* For gates. */

/* Calls with a tensor of so many elements reach call_take(). Negative while it is off. */
extern int64_t gate_min_elements;

/* dispatcher.cpp. Returns NULL, or what went wrong. */
const char *gates_install(void);

/* operators.cpp. NULL past the last. */
struct override *gates_override(size_t index);

/* The operator's name in ATen, such as "gt.Scalar". */
const char *override_name(const struct override *override);
