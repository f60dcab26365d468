#include "runtime/kernel_table.h"

#include <limits.h>

enum { REPLACING = INT_MIN / 2 };

static struct kernel_set *locate(struct kernel_table *table, const struct kernel_key *key,
                                 uint32_t *tag)
{
    uint64_t hash = key_hash(key);
    *tag = (uint32_t)(hash >> 32) | 1;
    return &table->sets[hash % KERNEL_TABLE_SETS];
}

struct kernel *kernel_table_find(struct kernel_table *table, const struct kernel_key *key)
{
    uint32_t tag;
    struct kernel_set *set = locate(table, key, &tag);
    struct kernel *found = NULL;
    for (int way = 0; way < KERNEL_TABLE_WAYS && !found; way++) {
        if (atomic_load_explicit(&set->tags[way], memory_order_relaxed) != tag)
            continue;
        /* Being counted keeps the kernel alive between reading its address and referring to it. */
        if (atomic_fetch_add_explicit(&set->n_readers[way], 1, memory_order_acquire) >= 0 &&
            key_equal(&set->kernels[way]->key, key))
            found = kernel_ref(set->kernels[way]);
        atomic_fetch_sub_explicit(&set->n_readers[way], 1, memory_order_release);
    }
    return found;
}

void kernel_table_add(struct kernel_table *table, struct kernel *kernel)
{
    AUTO_KERNEL struct kernel *present = kernel_table_find(table, &kernel->key);
    if (present)
        return;

    uint32_t tag;
    struct kernel_set *set = locate(table, &kernel->key, &tag);
    /* Never wait for a reader: after a fork, its thread no longer exists. */
    for (int tries = 0; tries < KERNEL_TABLE_WAYS; tries++) {
        unsigned way = set->next_victim++ % KERNEL_TABLE_WAYS;
        int no_readers = 0;
        if (!atomic_compare_exchange_strong(&set->n_readers[way], &no_readers, REPLACING))
            continue;
        struct kernel *victim = set->kernels[way];
        set->kernels[way] = kernel_ref(kernel);
        atomic_store(&set->tags[way], tag);
        atomic_fetch_sub(&set->n_readers[way], REPLACING);
        table->n_kernels += !victim;
        kernel_unref(victim);
        return;
    }
}

void kernel_table_clear(struct kernel_table *table)
{
    for (int i = 0; i < KERNEL_TABLE_SETS && table->n_kernels; i++) {
        struct kernel_set *set = &table->sets[i];
        for (int way = 0; way < KERNEL_TABLE_WAYS; way++) {
            if (set->kernels[way]) {
                atomic_store(&set->tags[way], 0);
                kernel_unref(take(set->kernels[way]));
                table->n_kernels--;
            }
        }
    }
}
