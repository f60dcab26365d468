/* Points a run's operands at their tensors, or at copies where the kernel cannot use those. */
#pragma once

#include "runtime/cpu/run.h"

/* Refuses outputs that overlap each other. */
bool operands_bind(struct run *run, struct error *err);
