/* Powers and roots. One thread. */
#pragma once

#include "codegen/ir/maths_real.h"

struct real maths_pow(struct real x, struct real y);
struct real maths_rsqrt(struct real x);
struct real maths_hypot(struct real x, struct real y);
