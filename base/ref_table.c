#include "base/ref_table.h"

#include "base/cleanup.h"

#include <limits.h>

enum { REPLACING = INT_MIN / 2 };

static uint32_t tag_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32) | 1;
}

struct ref *ref_table_find(struct shelf *table, int n_shelves, uint64_t hash, ref_match_fn *matches,
                           const void *wanted)
{
    struct shelf *shelf = &table[hash % (unsigned)n_shelves];
    struct ref *found = NULL;
    for (int i = 0; i < SHELF_PLACES && !found; i++) {
        if (atomic_load_explicit(&shelf->tags[i], memory_order_relaxed) != tag_of(hash))
            continue;
        /* Being counted keeps the object alive between reading its address and referring to it. */
        if (atomic_fetch_add_explicit(&shelf->n_readers[i], 1, memory_order_acquire) >= 0 &&
            matches(shelf->refs[i], wanted))
            found = ref_take(shelf->refs[i]);
        atomic_fetch_sub_explicit(&shelf->n_readers[i], 1, memory_order_release);
    }
    return found;
}

bool ref_table_add(struct shelf *table, int n_shelves, uint64_t hash, struct ref *ref)
{
    struct shelf *shelf = &table[hash % (unsigned)n_shelves];
    /* Never wait for a reader: after a fork, its thread no longer exists. */
    for (int tries = 0; tries < SHELF_PLACES; tries++) {
        unsigned i = shelf->next_victim++ % SHELF_PLACES;
        int no_readers = 0;
        if (!atomic_compare_exchange_strong(&shelf->n_readers[i], &no_readers, REPLACING))
            continue;
        struct ref *victim = shelf->refs[i];
        shelf->refs[i] = ref_take(ref);
        atomic_store(&shelf->tags[i], tag_of(hash));
        atomic_fetch_sub(&shelf->n_readers[i], REPLACING);
        if (victim)
            ref_drop(victim);
        return !victim;
    }
    return false;
}

void ref_table_clear(struct shelf *table, int n_shelves)
{
    for (struct shelf *shelf = table; shelf < table + n_shelves; shelf++) {
        for (int i = 0; i < SHELF_PLACES; i++) {
            if (shelf->refs[i]) {
                atomic_store(&shelf->tags[i], 0);
                ref_drop(take(shelf->refs[i]));
            }
        }
    }
}
