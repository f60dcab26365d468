/* A bounded cache of reference-counted objects. A hash picks a shelf of a few places, and a new
 * object displaces an old one there, which lives on until its last user lets go.
 *
 * Any thread may look up at any time, without blocking or calling the system. Callers serialise the
 * other functions. A table is an array of zero-initialised shelves. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Embed it in the object. */
struct ref {
    atomic_int count;
    void (*destroy)(struct ref *ref);
};

/* The caller holds the first reference. */
static inline void ref_init(struct ref *ref, void (*destroy)(struct ref *ref))
{
    atomic_init(&ref->count, 1);
    ref->destroy = destroy;
}

static inline struct ref *ref_take(struct ref *ref)
{
    atomic_fetch_add_explicit(&ref->count, 1, memory_order_relaxed);
    return ref;
}

static inline void ref_drop(struct ref *ref)
{
    if (atomic_fetch_sub_explicit(&ref->count, 1, memory_order_acq_rel) == 1)
        ref->destroy(ref);
}

enum { SHELF_PLACES = 8 };

struct shelf {
    _Atomic uint32_t tags[SHELF_PLACES]; /* from each object's hash; 0 while empty */
    atomic_int n_readers[SHELF_PLACES];  /* negative while the object is being replaced */
    struct ref *refs[SHELF_PLACES];
    unsigned next_victim;
};

typedef bool ref_match_fn(const struct ref *ref, const void *wanted);

/* A new reference to an object that has this hash and `matches`, or NULL. */
struct ref *ref_table_find(struct shelf *table, int n_shelves, uint64_t hash, ref_match_fn *matches,
                           const void *wanted);

/* The table takes a reference of its own. Returns whether it now holds one object more. */
bool ref_table_add(struct shelf *table, int n_shelves, uint64_t hash, struct ref *ref);

/* Empties the table. No lookup may be under way. */
void ref_table_clear(struct shelf *table, int n_shelves);
