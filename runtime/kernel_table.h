/* The kernels that a process keeps mapped.
 *
 * A process may hold only about 65,000 mappings, so the table is a set-associative cache of bounded
 * size: a new kernel displaces an old one, which stays mapped until its last user lets go.
 *
 * Any thread may look up at any time, without blocking or calling the system. Callers serialise the
 * other functions. Zero-initialise it. */
#pragma once

#include "runtime/kernel.h"

enum { KERNEL_TABLE_SETS = 512, KERNEL_TABLE_WAYS = 8 };

struct kernel_set {
    _Atomic uint32_t tags[KERNEL_TABLE_WAYS]; /* of each key's hash; 0 while empty */
    atomic_int n_readers[KERNEL_TABLE_WAYS];  /* negative while the way is being replaced */
    struct kernel *kernels[KERNEL_TABLE_WAYS];
    unsigned next_victim;
};

struct kernel_table {
    struct kernel_set sets[KERNEL_TABLE_SETS];
    int n_kernels;
};

/* A new reference, or NULL. */
struct kernel *kernel_table_find(struct kernel_table *table, const struct kernel_key *key);

/* The table takes a reference of its own. */
void kernel_table_add(struct kernel_table *table, struct kernel *kernel);

/* Empties the table. No lookup may be under way. */
void kernel_table_clear(struct kernel_table *table);
