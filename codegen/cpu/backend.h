/* The generator for x86-64 and AArch64. */
#pragma once

#include "codegen/ir/generator.h"

extern const struct generator cpu_generator;
