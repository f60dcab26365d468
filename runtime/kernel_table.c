#include "runtime/kernel_table.h"

static bool has_key(const struct ref *ref, const void *key)
{
    return key_equal(&CONTAINER_OF(ref, const struct kernel, ref)->key, key);
}

struct kernel *kernel_table_find(struct kernel_table *table, const struct kernel_key *key)
{
    struct ref *found =
        ref_table_find(table->shelves, COUNT_OF(table->shelves), key_hash(key), has_key, key);
    return found ? CONTAINER_OF(found, struct kernel, ref) : NULL;
}

void kernel_table_add(struct kernel_table *table, struct kernel *kernel)
{
    AUTO_KERNEL struct kernel *present = kernel_table_find(table, &kernel->key);
    if (!present)
        table->n_kernels += ref_table_add(table->shelves, COUNT_OF(table->shelves),
                                          key_hash(&kernel->key), &kernel->ref);
}

void kernel_table_clear(struct kernel_table *table)
{
    if (table->n_kernels)
        ref_table_clear(table->shelves, COUNT_OF(table->shelves));
    table->n_kernels = 0;
}
