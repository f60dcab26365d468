/* How a CPU walks through a plan's elements, and the layouts that its kernel is compiled for. Any
 * thread. */
#pragma once

#include "runtime/backend.h"
#include "runtime/cpu/batches.h"
#include "runtime/cpu/staging.h"

/* Elements between two checks for cancellation, and the unit that threads share out. A small plan
 * has smaller chunks, down to the least that a thread is worth. */
enum { CHUNK_ELEMS = MAX_BAKED_COLS, MIN_CHUNK_ELEMS = 8192 };

/* The most that the sequence of a short row can take, since that is copied to the stack. */
enum { MAX_SHORT_SEQUENCE_BYTES = 4096 };

/* So many elements are taken to be in no cache, however narrow they are. */
enum { MIN_FAR_ELEMS = 4 << 20 };

enum { NO_OPERAND = -1 };

struct schedule {
    bool is_short_row;   /* so the kernel takes it whole (short_row.h) */
    bool has_baked_rows; /* so the kernel takes only whole ones */
    bool clears_rows;    /* the output's padding is zeroed after each box, while a cache has it */
    enum distance distance; /* by the size of its tensors alone */
    int aligned_operand;    /* each row is cut where this one reaches a cache line */
    int kept_operand;       /* of a scatter or a fill: what the output is where the mask is false */
    struct staging staging;
    enum set_method set_methods[MAX_SETS];
    union {
        struct axes axes;         /* if they differ from the plan's */
        struct batching batching; /* of a fold */
    };
};

_Static_assert(sizeof(struct schedule) <= MAX_SCHEDULE_BYTES, "a launch has room for it");

static inline const struct schedule *schedule_of(const struct launch *launch)
{
    return (const struct schedule *)launch->schedule;
}

bool schedule_make(struct launch *launch, struct error *err);
