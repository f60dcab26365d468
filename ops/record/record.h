/* The part of a TBERegOp record that governs a request, and admission by it.
 *
 * A record does not change once it is built, so any number of threads may read it. */
#pragma once

#include "base/scalar.h"
#include "ops/record/pattern.h"

enum { MAX_INPUTS = 16, MAX_ATTRS = 12 };

enum attr_type { ATTR_BOOL, ATTR_INT, ATTR_FLOAT, ATTR_STRING };

/* By a record's spelling. Lists and the rest stay text. */
enum attr_type attr_type_find(const char *name);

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

/* One row of `dtype_format`. What we do not know is N_DTYPES or N_FORMATS. In a row that is looked
 * for, DTYPE_NONE fits any dtype. */
struct dtype_row {
    uint8_t inputs[MAX_INPUTS];
    uint8_t output;
    uint8_t formats[MAX_INPUTS + 1]; /* the inputs', then at once the output's */
};

struct expression;

/* docs/registry.md says what each field does. */
struct record {
    const char *op_name;
    /* How it runs: by its own expression, over its inputs and then its attributes, or as the
     * operation that it names. With neither, it cannot. */
    const struct expression *compute;
    const struct op *op;
    bool promotes; /* rows are matched after promotion, and a mask may be written as any dtype */
    enum pattern pattern;
    bool dynamic_shape;
    bool dynamic_compile_static;
    bool dynamic_rank_support;
    bool is_dynamic_format;
    bool need_check_supported;

    int n_inputs;
    const char *input_names[MAX_INPUTS];
    const char *output_name;
    const char *reshape_types[MAX_INPUTS + 1]; /* placed as a row's formats are; NULL for none */
    unsigned constant_inputs;                  /* a bit for each that has `value_depend` */
    int n_attrs;
    struct record_attr attrs[MAX_ATTRS];
    /* What each input of a call becomes: an input of the record, or attribute number `~slot`. */
    int n_slots;
    int16_t slots[MAX_INPUTS + MAX_ATTRS];

    int n_rows; /* -1 for a lone expression, which has no table */
    struct dtype_row *rows;
};

/* The built-in operators' records, as JSON Lines. */
extern const char builtin_records[];

/* Whether `spelling` is the operator's name, as written or in snake case. */
bool op_name_matches(const char *op_name, const char *spelling);

/* The index of the first row with these dtypes, or -1 with a message that lists what the record
 * has. */
int record_admit(const struct record *record, const struct dtype_row *wanted, struct error *err);
bool row_has_dtypes(const struct record *record, const struct dtype_row *row,
                    const struct dtype_row *wanted);

static inline bool record_is_runnable(const struct record *record)
{
    return record->compute || record->op;
}

/* Whether an attribute's comma-separated `value` has this one. Numbers match by value. */
bool attr_is_allowed(const char *allowed, const char *value);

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
