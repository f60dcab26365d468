/* The error function and its complement. One thread. */
#pragma once

#include "codegen/ir/maths_real.h"

struct real maths_erf(struct real x);
struct real maths_erfc(struct real x);
