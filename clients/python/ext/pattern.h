/* Patterns: the calls that one trace of a function serves. opkiln._jit.arguments makes them. */
#pragma once

#include "core.h"

enum { MAX_LEAVES = 128, MAX_SYMBOLS = 32 };

/* What a match has found so far. */
struct match {
    Py_ssize_t n_leaves;
    PyObject *kind; /* of the arrays that exchange.h has read, or None; borrowed */
    uint32_t bound; /* a bit for each of `extents` that is set */
    int64_t extents[MAX_SYMBOLS];
    PyObject *leaves[MAX_LEAVES]; /* the arrays and numbers, borrowed from the arguments */
};

static inline void match_init(struct match *match)
{
    match->n_leaves = 0;
    match->kind = Py_None;
    match->bound = 0;
}

/* A NULL `value` stands for an empty dict. It sets no exception. */
bool pattern_matches(PyObject *pattern, PyObject *value, struct match *match);
