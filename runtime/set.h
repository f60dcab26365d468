/* The sets that `isin` searches: from a tensor of members to the table that a kernel reads. Any
 * thread, in the default floating-point mode. */
#pragma once

#include "base/view.h"
#include "kernel/key.h"
#include "runtime/limits.h"

/* Members are converted to `common`, and those that `dtype` then holds exactly go into the table. A
 * float64 is narrowed by way of float32. */
struct set_recipe {
    enum dtype common;
    enum dtype dtype;
    enum set_method method;
};

/* Where the tables of one run are. Small ones take no allocation. */
struct set_space {
    struct budget *budget;
    struct set_allocation *allocations;
    size_t n_used;
    _Alignas(16) char bytes[16 << 10];
};

static inline void set_space_init(struct set_space *space, struct budget *budget)
{
    space->budget = budget;
    space->allocations = NULL;
    space->n_used = 0;
}

void set_space_fini(struct set_space *space);

/* Reads each member once. NULL on failure. `n_lookups` says only how much effort is repaid. */
const struct set_table *set_table_build(const struct view *view, struct set_recipe recipe,
                                        int64_t n_lookups, struct set_space *space,
                                        const struct launch_limits *limits, struct error *err);

/* A prepared set. It makes a table for each recipe on first need, and keeps it. */
struct set {
    struct view members;   /* dense, of rank 1, and its owner's */
    struct budget *budget; /* of the tables that it keeps; NULL unless the owner sets it */
    _Atomic(struct kept_table *) tables;
    _Atomic(struct device_table *) device_tables;
};

/* A table in a GPU's memory. Its back end embeds it in a struct of its own. */
struct device_table {
    struct device_table *next;
    void (*destroy)(struct device_table *table);
};

/* The caller copies the members to `dense`, which must outlast the set. */
void set_init(struct set *set, const struct view *members, char *dense);
void set_fini(struct set *set);

/* NULL on failure. */
const struct set_table *set_table_of(struct set *set, struct set_recipe recipe,
                                     const struct launch_limits *limits, struct error *err);
