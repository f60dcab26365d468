/* Fits a call's tensors and attributes to a record's, for select.c. Private to registry/. */
#pragma once

#include "registry/select/selection.h"

/* Sets `bound`, with the outputs' shapes where the pattern tells them, and notes what the record
 * says against the call. Sets the reduction of `call`. */
bool bind_call(struct selection *selection, struct pattern_call *call, struct error *err);
