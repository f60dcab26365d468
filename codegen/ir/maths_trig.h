/* The trigonometric functions and their inverses. One thread. */
#pragma once

#include "codegen/ir/maths_real.h"

struct real maths_sin(struct real x);
struct real maths_cos(struct real x);
struct real maths_tan(struct real x);
struct real maths_asin(struct real x);
struct real maths_acos(struct real x);
struct real maths_atan(struct real x);
struct real maths_atan2(struct real y, struct real x);
