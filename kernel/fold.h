/* How a kernel that reduces axes keeps its folds between calls. Any thread.
 *
 * Such a kernel works on a batch of neighbouring results, and each has a state of one or two words
 * for each fold. ENTRY_COUNT merges a box of elements into the states, and writes any output that
 * has a value for each element. ENTRY_RUN turns the first `n_cols` states into the other outputs.
 *
 * A float's sum or product takes its elements in an order that only the boxes decide, so its bits
 * are the same on every CPU. */
#pragma once

#include "kernel/node.h"

enum { MAX_FOLDS = 16, FOLD_STATE_WORDS = 4096 };

/* A row is folded in so many lanes, whatever a register holds. */
enum { FOLD_LANES = 16 };

/* So many elements of a lane are added in their own dtype. That sum then joins a wider one: float64
 * for float32, and for float64 a pair of them whose second holds the first's rounding errors. */
enum { FOLD_RUN = 8 };

/* Word number w of result number i is at `scratch[w * capacity + i]`, counted in words. */
struct fold_layout {
    int n_folds;
    int n_words;
    int capacity; /* the most results in a batch */
    struct fold_slot {
        uint8_t node;
        uint8_t first_word;
        uint8_t kind; /* an `enum fold_state` */
    } slots[MAX_FOLDS];
};

enum fold_state {
    STATE_INTEGER_SUM,
    STATE_FLOAT_SUM,
    STATE_INTEGER_PRODUCT,
    STATE_FLOAT_PRODUCT,
    STATE_MAXIMUM,
    STATE_EXACT_SUM, /* from here on they have two words */
    STATE_PLACE,     /* the maximum, and then its place, which as unsigned is the least */
    N_FOLD_STATES
};

static inline int fold_state_words(enum fold_state kind)
{
    return kind >= STATE_EXACT_SUM ? 2 : 1;
}

/* The words of a state that no element has reached. */
extern const uint64_t fold_identities[N_FOLD_STATES][2];

/* False if the nodes have too many folds. */
bool fold_layout_init(struct fold_layout *layout, const struct node *nodes, int n_nodes);

/* What a node has a value for. */
enum scope {
    SCOPE_ANY = 0, /* it comes from scalars alone */
    SCOPE_ELEMENT = 1,
    SCOPE_RESULT = 2,
    SCOPE_MIXED = SCOPE_ELEMENT | SCOPE_RESULT /* which no kernel can compute */
};

void fold_find_scopes(const struct node *nodes, int n_nodes, uint8_t *scopes);
