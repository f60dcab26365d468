/* Logarithms, and the functions that are made of them. One thread. */
#pragma once

#include "codegen/ir/maths_pair.h"

struct real maths_log(struct real x);
struct real maths_log1p(struct real x);
struct real maths_log2(struct real x);
struct real maths_log10(struct real x);
struct real maths_asinh(struct real x);
struct real maths_acosh(struct real x);
struct real maths_atanh(struct real x);
struct real maths_logaddexp(struct real x, struct real y);

/* ln(x), with enough bits to spare that e^(y ln(x)) is accurate wherever it is finite. */
struct pair precise_log(struct real x);
