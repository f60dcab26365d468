/* The exponential, and the functions that are made of it. One thread. */
#pragma once

#include "codegen/ir/maths_pair.h"

struct real maths_exp(struct real x);
struct real maths_expm1(struct real x);
struct real maths_sinh(struct real x);
struct real maths_cosh(struct real x);
struct real maths_tanh(struct real x);
struct real maths_sigmoid(struct real x);

/* e^x = 2^n * (1 + head + tail), to about a quarter of an ULP. */
struct exponential {
    struct whole n;
    struct real head, tail;
};

/* Replaces an x for which e^x is 0 or infinite by far with a smaller one for which it still is. */
struct pair exp_bounded(struct pair x);

/* For an x that exp_bounded() would leave alone. */
struct exponential exp_in_parts(struct pair x);

/* 1 + head + tail, not normalised. */
struct pair exp_significand(struct exponential e);

/* x * 2^n, rounded once, for the n of an exponential and an x less than 4. */
struct real exp_scale(struct real x, struct whole n);
