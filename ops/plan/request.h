/* A request, once the C API or the protocol has been read: operands checked one by one, but not yet
 * against each other. It borrows its record and its attributes' text. */
#pragma once

#include "base/cleanup.h"
#include "base/format_view.h"
#include "base/view.h"
#include "ops/expr/program.h"
#include "ops/plan/promote.h"
#include "ops/record/record.h"
#include "runtime/set.h"

struct input {
    enum { INPUT_TENSOR, INPUT_SCALAR, INPUT_SET } kind;
    struct set *set; /* whose members are the view */
    union {
        struct view view;
        struct scalar scalar;
    };
};

struct request {
    const struct record *record;
    const char *catalog; /* these two are how the record was looked up */
    bool is_dynamic;
    enum rules rules;
    bool static_shape; /* the caller promises these extents */
    int n_threads;     /* 0 leaves it to whoever runs the request */
    struct input inputs[MAX_INPUTS];
    struct attr_value attrs[MAX_ATTRS];
    /* Without an output, the plan is for a new one, of `out.dtype` and in `out.format` if those are
     * set. */
    bool has_out;
    struct view out;
    bool only_counts; /* of a result whose length depends on the data: find that, and write nothing
                       */
    bool is_trial;    /* of a record's dtypes: the shapes mean nothing */
};

/* What stands in for a record when a request is an expression of its own. */
struct lone_expression {
    struct record record;
    const char *text;
    struct expression expression;
};

/* NULL for a real record. */
static inline const char *lone_expression_text(const struct record *record)
{
    return record->n_rows < 0 ? CONTAINER_OF(record, const struct lone_expression, record)->text
                              : NULL;
}

/* Refuses names that an expression could not tell apart, or could not spell. */
bool check_names(const char *const *names, size_t n_names, struct error *err);

/* Borrows the text and the names. */
bool lone_expression_init(struct lone_expression *lone, const char *text, const char *const *names,
                          size_t n_names, struct error *err);

/* Starts a request with the record's default attributes and no output. */
bool request_init(struct request *request, const struct record *record, size_t n_inputs,
                  enum rules rules, struct error *err);

/* Where a call's input number `index` is to be read into: one of the request's, or else `spare`.
 * That one then goes to request_input_to_attr(). */
static inline struct input *request_input(struct request *request, int index, struct input *spare)
{
    int slot = request->record->slots[index];
    return slot >= 0 ? &request->inputs[slot] : spare;
}

static inline const char *request_reshape_type(const struct request *request, int index)
{
    int slot = request->record->slots[index];
    return slot >= 0 ? request->record->reshape_types[slot] : NULL;
}

static inline const char *request_input_name(const struct request *request, int index)
{
    int slot = request->record->slots[index];
    return slot >= 0 ? request->record->input_names[slot] : request->record->attrs[~slot].name;
}

/* As record_set_attr(), but that it refuses one that an input supplies. */
bool request_set_attr(struct request *request, const char *name, struct attr_value value,
                      struct error *err);

static inline bool record_attr_is_input(const struct record *record, int attr)
{
    return attr < record->n_slots - record->n_inputs;
}

/* Makes an input the attribute that `input_to_attr_index` says it is. */
bool request_input_to_attr(struct request *request, int index, const struct input *input,
                           struct error *err);

/* Puts the operator's name in front of a message, and an operand's if it is not NULL. False. */
bool request_fail(const struct request *request, const char *operand, struct error *err);
