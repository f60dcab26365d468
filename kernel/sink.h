/* The sinks: the ways in which a computed value or mask becomes an output. Any thread.
 *
 * Each sink has one descriptor, in sink.c. Other code asks the descriptor what it needs to know, or
 * looks up its own function in a table. It never compares a sink's kind with a constant. */
#pragma once

#include <stdbool.h>

/* Keys store these numbers, so a new one goes last. */
enum sink_kind {
    SINK_STORE,    /* out = value */
    SINK_PACK,     /* out = mask, as bits */
    SINK_SCATTER,  /* out = mask ? the sequence's next element : value */
    SINK_COMPRESS, /* where the mask is true, the sequence's next element = value */
    SINK_REDUCE,   /* out = how many elements of the mask are true, or whether any is */
    SINK_FOLD,     /* out = value, which is computed from folds over some of the axes */
    N_SINKS
};

/* The shape of a sink's result, given the shape that the inputs broadcast to. */
enum sink_result {
    RESULT_ELEMENTS,   /* that shape */
    RESULT_BITS,       /* that shape, with a bit for each element along the last axis */
    RESULT_COMPRESSED, /* an item for each true element of the mask, so its length is data */
    RESULT_TOTAL,      /* rank 0 */
    RESULT_FOLDED,     /* that shape without the reduced axes */
    N_SINK_RESULTS
};

/* A kernel may run on any part of the elements, and returns how many of them the mask has true.
 * This is what the parts' counts mean for the whole. */
enum sink_merge {
    MERGE_NOTHING,  /* each part writes its own elements */
    MERGE_IN_ORDER, /* a part's place in the sequence is the sum of the counts before it */
    MERGE_SUM,      /* the result follows from the sum of all counts */
    MERGE_STATES,   /* no counts: each part has a state for each fold (fold.h) */
};

/* A sequence is a dense array with an element for each true one of the mask, in row-major order. */
enum sink_sequence { SEQUENCE_NONE, SEQUENCE_READ, SEQUENCE_WRITTEN };

struct sink {
    const char *name; /* in a kernel's description; NULL where that reads as an assignment */
    bool takes_value;
    bool takes_mask;
    enum sink_result result;
    /* The kernel's entries (`enum entry`). With two, it counts or folds in one pass, and writes in
     * another. */
    int n_passes;
    enum sink_merge merge;
    enum sink_sequence sequence;
    bool keeps_order; /* it must visit the elements in row-major order */
    /* One kernel may have several outputs of such sinks. The first says what kind it is, and only
     * stores may follow another kind. */
    bool shares_kernels;
};

extern const struct sink sinks[N_SINKS];

/* Whether the output is an operand, with a stride along each axis as an input has. */
static inline bool sink_has_operand(const struct sink *sink)
{
    return sink->result == RESULT_ELEMENTS || sink->result == RESULT_BITS ||
           sink->result == RESULT_FOLDED;
}

/* Whether each element of the result is written with no regard to the others. */
static inline bool sink_only_stores(const struct sink *sink)
{
    return sink->result == RESULT_ELEMENTS && sink->merge == MERGE_NOTHING;
}

static inline bool sink_folds(const struct sink *sink)
{
    return sink->merge == MERGE_STATES;
}

/* What SINK_REDUCE makes of its count. The kernel is the same for all. */
enum reduction { REDUCE_COUNT, REDUCE_ANY, REDUCE_NONE };
