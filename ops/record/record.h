/* A TBERegOp record, as runs and `ops select` both understand it. parse.h makes one, and
 * docs/registry.md says what each field does.
 *
 * A record does not change once it is built, so any number of threads may read it. */
#pragma once

#include "ops/expr/program.h"
#include "ops/record/attr.h"
#include "ops/record/pattern.h"

enum param_type { PARAM_REQUIRED, PARAM_OPTIONAL, PARAM_DYNAMIC };

struct record_operand {
    const char *name;
    enum param_type param_type;
    const char *reshape_type; /* its own, or else the record's; "" for none */
    bool is_constant;         /* an input that has `value_depend` */
};

/* One operand's entry in a dtype row, which is a row of `dtype_format`. */
struct cell {
    uint8_t dtype;  /* N_DTYPES for one that no kernel has */
    uint8_t format; /* N_FORMATS for one that we do not know */
    const char *dtype_name;
    const char *format_name;
};

struct record {
    const char *op_name;
    const char *compute;               /* its own expression, or NULL */
    const struct primitive *primitive; /* that it names in place of one, or NULL */
    /* Dtype rows are matched after promotion, and a mask may be written as any dtype. */
    bool promotes;
    enum pattern pattern;
    bool dynamic_shape;
    bool dynamic_compile_static;
    bool dynamic_rank_support;
    bool is_dynamic_format;
    bool need_check_supported;

    int n_inputs;
    int n_outputs;
    struct record_operand *operands; /* the inputs, then the outputs */
    bool has_constant_inputs;
    int n_attrs;
    struct record_attr *attrs;
    int n_dtype_rows;
    bool offers_dtypes; /* some dtype row is more than a placeholder */
    struct cell *cells; /* for each dtype row, one for each operand */

    /* record_link() sets the rest. */
    const struct program *program; /* NULL if it has neither `compute` nor `primitive` */
    /* What each value that a call passes becomes: an input, or attribute number `~slot`. */
    int n_slots;
    int16_t slots[MAX_INPUTS + MAX_ATTRS];
};

/* The built-in operators' records, as JSON Lines. */
extern const char builtin_records[];

static inline int record_n_operands(const struct record *record)
{
    return record->n_inputs + record->n_outputs;
}

static inline const struct cell *record_dtype_row(const struct record *record, int number)
{
    return &record->cells[number * record_n_operands(record)];
}

/* With `is_dynamic_format`, a dtype row that names no dtype only holds a place. */
bool record_is_placeholder(const struct record *record, int number);

/* `wanted` has a dtype for each operand, where DTYPE_NONE fits any. */
bool record_has_dtypes(const struct record *record, int number, const uint8_t *wanted);

/* The first dtype row that has them, or -1 with a message that lists what the record takes. */
int record_find_dtypes(const struct record *record, const uint8_t *wanted, struct error *err);

/* NULL if it has none so named. */
const struct record_attr *record_find_attr(const struct record *record, const char *name);

/* Refuses an attribute that the record lacks, and lists those that it has. `record` may be NULL.
 * False. */
bool record_fail_attr(const struct record *record, const char *name, struct error *err);
