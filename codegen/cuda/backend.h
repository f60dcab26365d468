/* The generator for NVIDIA's GPUs. Its images hold PTX, which the driver compiles further. */
#pragma once

#include "codegen/ir/generator.h"

extern const struct generator cuda_generator;
