/* Takes whole quarter turns out of an angle of any size. One thread. */
#pragma once

#include "codegen/ir/maths_pair.h"

struct reduced_angle {
    struct real quarters; /* its two low bits count them */
    struct pair rest;     /* from about -pi / 4 to pi / 4; NaN if the angle is not finite */
};

/* For an angle that is not negative. `extra_quarters` is added to the count. The rest has a low
 * part only if that is asked for. */
struct reduced_angle angle_reduce(struct real angle, int extra_quarters, bool needs_low);
