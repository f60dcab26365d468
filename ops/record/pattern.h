/* The formats that a record's `op_pattern` offers, by MindSpore 1.8's rules. With a pattern, the
 * formats written in the rows play no part. Any thread; nothing here allocates. */
#pragma once

#include "base/format.h"

enum pattern {
    PATTERN_NONE,
    PATTERN_BROADCAST,
    PATTERN_FORMAT_AGNOSTIC,
    PATTERN_REDUCE,
    N_PATTERNS
};

extern const char *const pattern_names[N_PATTERNS];

/* In any letter case. One that we do not know is PATTERN_NONE: its rows count as written. */
enum pattern pattern_find(const char *name);

/* As patterns see it. */
static inline bool shape_is_scalar(const struct shape *shape)
{
    return shape->rank == 0 || (shape->rank == 1 && shape->extents[0] == 1);
}

/* What a pattern's offer depends on. */
struct pattern_call {
    int n_inputs;
    const struct shape *shapes; /* logical, of each input */
    unsigned reduced_axes;      /* of PATTERN_REDUCE, a bit for each; 0 unless they are explicit */
    bool keep_dims;
};

/* Whether there is any call to which the pattern offers the format. */
bool pattern_may_offer(enum pattern pattern, enum format format);

/* Whether it does to this one. If not, `err` says what the format needs. PATTERN_FORMAT_AGNOSTIC
 * offers any: all operands take the input's. */
bool pattern_offers(enum pattern pattern, enum format format, const struct pattern_call *call,
                    struct error *err);

/* The format of one operand when the pattern's offer of `format` is taken: scalars stay plain. */
enum format pattern_operand_format(enum pattern pattern, enum format format,
                                   const struct shape *shape);
