/* What the operators mean for one element, in plain C. It converts and compares as the frameworks
 * do, and so shares nothing with the planner, which turns comparisons into ranges. */
#pragma once

#include <opkiln.h>

#define FOR_EACH_DTYPE(dtype)                                                                      \
    for (opkiln_dtype dtype = OPKILN_BOOL; (dtype) <= OPKILN_FLOAT64; (dtype)++)

struct comparison {
    const char *op;
    const char *mode;
    bool (*holds)(long double a, long double b);
};

enum { N_COMPARISONS = 6 };
extern const struct comparison comparisons[N_COMPARISONS];

bool is_float(opkiln_dtype dtype);

/* A long double holds every value of every dtype. */
long double value_of(opkiln_dtype dtype, uint64_t bits);
/* Rounds to a float dtype once, or wraps a whole number into an integer one. */
uint64_t bits_of(opkiln_dtype dtype, long double value);

bool compare_with_scalar(const struct comparison *comparison, opkiln_rules rules,
                         opkiln_dtype dtype, uint64_t bits, opkiln_value scalar);
bool is_the_member(opkiln_rules rules, opkiln_dtype dtype, uint64_t bits, opkiln_value member);

/* The dtype that two tensors of rank 1 or more meet in. */
opkiln_dtype promoted(opkiln_rules rules, opkiln_dtype a, opkiln_dtype b);
/* An element converted as a tensor's is, and its value when it is compared with one of `other`. */
uint64_t converted(opkiln_dtype from, uint64_t bits, opkiln_dtype to);
long double value_beside(opkiln_rules rules, opkiln_dtype dtype, uint64_t bits, opkiln_dtype other);

/* Values at and around which comparisons go wrong, as scalars and, converted, as elements. */
int edge_scalars(const opkiln_value **scalars);
/* One of those or a neighbour of it, or any bits at all. */
uint64_t random_element(opkiln_dtype dtype);
