/* The part of a TBERegOp record that governs a request, and admission by it.
 *
 * A record does not change once it is built, so any number of threads may read it. */
#pragma once

#include "base/scalar.h"

enum { MAX_INPUTS = 16, MAX_ATTRS = 8 };

enum attr_type { ATTR_BOOL, ATTR_INT, ATTR_FLOAT, ATTR_STRING };

struct attr_value {
    enum { VALUE_UNSET, VALUE_SCALAR, VALUE_TEXT } kind;
    union {
        struct scalar scalar;
        const char *text; /* borrowed */
    };
};

struct record_attr {
    const char *name;
    enum attr_type type;
    bool is_required;
    const char *allowed; /* separated by commas; NULL for any value */
    struct attr_value fallback;
};

/* One row of `dtype_format`. Cells past the last input, and dtypes not ours, are DTYPE_NONE. */
struct dtype_row {
    uint8_t inputs[MAX_INPUTS];
    uint8_t output;
};

struct expression;

struct record {
    const char *op_name;
    /* How it runs: by its own expression, over its inputs and then its attributes, or as the
     * operation that it names. With neither, it cannot. */
    const struct expression *compute;
    const struct op *op;
    bool dynamic_shape;
    int n_inputs;
    const char *input_names[MAX_INPUTS];
    const char *output_name;
    int n_attrs;
    struct record_attr attrs[MAX_ATTRS];
    int n_rows; /* -1 for a lone expression, which has no table */
    struct dtype_row *rows;
};

/* The built-in operators' records, as JSON Lines. */
extern const char builtin_records[];

/* Whether `spelling` is the operator's name, as written or in snake case. */
bool op_name_matches(const char *op_name, const char *spelling);

/* The index of the row with these dtypes, or -1 with a message that lists what the record has. */
int record_admit(const struct record *record, const struct dtype_row *wanted, struct error *err);
/* The same for the first row with these inputs, where DTYPE_NONE, a scalar, fits any. */
int record_admit_inputs(const struct record *record, const struct dtype_row *wanted,
                        struct error *err);

static inline bool record_is_runnable(const struct record *record)
{
    return record->compute || record->op;
}

/* Converts a value, which may be the text of one, to the attribute's type. */
bool attr_convert(const struct record_attr *attr, struct attr_value *value, struct error *err);

/* A request's attributes are an array in the record's order. Fill it with record_default_attrs(),
 * apply each of the caller's with record_set_attr(), then call record_check_attrs(). */
void record_default_attrs(const struct record *record, struct attr_value *attrs);
bool record_set_attr(const struct record *record, struct attr_value *attrs, const char *name,
                     struct attr_value value, struct error *err);
bool record_check_attrs(const struct record *record, const struct attr_value *attrs,
                        struct error *err);

/* NULL where the record has no such attribute or it has no value. */
const struct attr_value *record_get_attr(const struct record *record,
                                         const struct attr_value *attrs, const char *name);
