/* The numbers that the maths functions are made of. scripts/derive-coefficients derives them, and
 * writes maths_coefficients.c. Any thread. */
#pragma once

#include <stdint.h>

enum { MAX_TERMS = 24 };

struct polynomial {
    int n_terms;
    double terms[MAX_TERMS]; /* the constant first */
};

/* Each number is exact in the dtype that it is for. */
struct coefficients {
    /* Each of these is the sum of its parts, which are all positive. */
    double ln2[2];     /* the first part times any exponent is exact */
    double log10_2[2]; /* likewise */
    double log2_e[2];
    double log10_e[2];
    double two_thirds[2];
    double half_pi[3];
    double short_half_pi[2]; /* the first part has 5 bits */

    /* The P of each formula. */
    struct polynomial expm1; /* e^x - 1 = x + x^2 P(x), for |x| <= ln(2) / 2 */
    struct polynomial tanh;  /* (e^2x - 1) / 2 = x + x^2 P(x), for |x| <= ln(2) / 4 */

    /* For 1 + f from sqrt(1/2) to sqrt(2), and s = f / (2 + f). */
    struct polynomial log; /* ln(1 + f) = f + f^2 P(f) in float32, 2s + s^3 P(s^2) in float64 */
    struct polynomial precise_log; /* ln(1 + f) = 2s + 2/3 s^3 + s^5 P(s^2) */

    struct polynomial sin;  /* sin(x) = x + x^3 P(x^2), for |x| <= pi / 4 */
    struct polynomial cos;  /* cos(x) = 1 - x^2 / 2 + x^4 P(x^2), likewise */
    struct polynomial asin; /* asin(x) = x + x^3 P(x^2), for |x| <= 1 / 2 */
    struct polynomial atan; /* atan(x) = x + x^3 P(x^2), for |x| <= 1 */

    struct polynomial small_erf; /* erf(x) = x + x P(x^2), for |x| <= 1 */
    struct polynomial large_erf; /* erf(x) = 1 - P(x - 2)^4, from 1 to erf_end */
    double erf_end;              /* where erf rounds to 1 */
    /* (1 + 2x) e^(x^2) erfc(x) = 1 + t P(2t - 1), where t = x / (x + erfc_pole), up to erfc_end */
    struct polynomial erfc;
    double erfc_pole;
    double erfc_end; /* where erfc rounds to 0 */
};

extern const struct coefficients float32_coefficients, float64_coefficients;

/* 1 / (2 pi) in fixed point, the least significant byte first. */
enum { TURN_FRACTION_BYTES = 152, TURN_WHOLE_BYTES = 8 };
extern const uint8_t turns_per_radian[TURN_FRACTION_BYTES + TURN_WHOLE_BYTES];
