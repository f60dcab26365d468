/* One maths function in a loop of its own, and its error against the C library's, which computes
 * it in a wider type. One thread. */
#pragma once

#include "kernel/function.h"
#include "kernel/target.h"

#include <stddef.h>

/* A multiple of every number of lanes that the tests use. */
enum { BATCH = 64 * 63 };

/* Floats of either dtype, side by side. */
union batch {
    float float32[BATCH];
    double float64[BATCH];
};

struct probe {
    enum function function;
    enum dtype dtype;
    enum isa isa;
    int lanes;
    void *code; /* NULL if this machine cannot run it */
    size_t size;
};

/* Compiles and links for the members above `code`, or fails the test. */
void probe_init(struct probe *probe);
void probe_fini(struct probe *probe);
void probe_run(const struct probe *probe, const union batch args[2], union batch *results);

double batch_get(const union batch *batch, enum dtype dtype, int i);
void batch_set(union batch *batch, enum dtype dtype, int i, double value);

/* Any bits, everyday numbers, and those at which some function is hard. */
void random_arguments(enum function function, enum dtype dtype, union batch args[2]);

struct truth {
    long double value;
    long double ulp;
};

void find_truths(enum function function, enum dtype dtype, const union batch args[2],
                 struct truth truths[BATCH]);

/* In ULP. A wrong NaN, infinity or sign errs infinitely. */
double error_of(double result, enum dtype dtype, struct truth truth);

/* Whether two results have the same bits. All NaNs count as the same. */
bool is_same(double a, double b);
