/* Numbers of about twice a float's precision, for the steps where one rounding would be too many.
 * The low part of anything that is not finite is meaningless. One thread. */
#pragma once

#include "codegen/ir/maths_real.h"

/* Stands for high + low. */
struct pair {
    struct real high, low;
};

/* These give the rounded result and its error. */
struct pair exact_sum(struct real a, struct real b);
struct pair exact_product(struct real a, struct real b);
/* Cheaper than exact_sum(), and as exact if `large` is 0 or its exponent is no less. */
struct pair ordered_sum(struct real large, struct real small);

/* c - a * b, where the two all but cancel. */
struct real residue(struct real c, struct real a, struct real b);

/* Makes the high part the rounded sum, as the divisor and the root below need. */
struct pair pair_normalised(struct pair a);
struct real pair_rounded(struct pair a);
struct pair pair_choose(struct condition condition, struct pair a, struct pair b);

struct pair pair_plus(struct pair a, struct real b);
struct pair pair_times(struct pair a, struct real b);
struct pair pair_product(struct pair a, struct pair b);
struct pair pair_quotient(struct pair a, struct pair b);
struct pair pair_root(struct pair a);
