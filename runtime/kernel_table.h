/* The kernels that a process keeps loaded: up to 4,096, since a process may hold only about 65,000
 * mappings. Threads may use it as they may a ref_table. Zero-initialise it. */
#pragma once

#include "runtime/kernel.h"

struct kernel_table {
    struct shelf shelves[4096 / SHELF_PLACES];
    int n_kernels;
};

/* A new reference, or NULL. */
struct kernel *kernel_table_find(struct kernel_table *table, const struct kernel_key *key);

/* The table takes a reference of its own. */
void kernel_table_add(struct kernel_table *table, struct kernel *kernel);

/* Empties the table. No lookup may be under way. */
void kernel_table_clear(struct kernel_table *table);
