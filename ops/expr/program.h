/* A program: what to compute, as a graph with named inputs and a list of outputs. It knows no
 * dtypes and no shapes. Any thread.
 *
 * An expression's text is parsed into one (parse.h), and so is a record's `compute`. A record that
 * names a primitive has the program of that one call. A program borrows its text and its names, and
 * owns no memory. */
#pragma once

#include "kernel/abi.h"
#include "ops/expr/primitive.h"

enum {
    MAX_INPUTS = 16,
    MAX_ATTRS = 12,
    MAX_OPERATIONS = 48,
    MAX_LIST_ITEMS = 256, /* in all the lists together */
    MAX_STEPS = 4 * MAX_OPERATIONS,
    NO_STEP = MAX_STEPS,
};

struct step {
    enum {
        STEP_INPUT,
        STEP_ATTR,   /* an attribute that must have a number for its value */
        STEP_OPTION, /* an attribute as it is, which may be text or have no value */
        STEP_LITERAL,
        STEP_LIST,
        STEP_CALL
    } kind;
    int column;  /* in the text, from 1; 0 where there is no text */
    int n_chars; /* of a list, or of a literal without its sign */
    union {
        int index; /* of the input or the attribute */
        struct scalar literal;
        struct {
            enum dtype dtype; /* of 8 bytes */
            int first_item;
            int n_items;
        } list;
        struct {
            const struct primitive *primitive;
            uint8_t args[MAX_PRIMITIVE_ARGS]; /* earlier steps; NO_STEP for an option left out */
        } call;
    };
};

struct program {
    const char *name; /* for messages: the operator's, or "expression" */
    const char *text; /* NULL for the program of one primitive */
    int n_inputs;
    const char *input_names[MAX_INPUTS];
    int n_attrs;
    const char *attr_names[MAX_ATTRS];
    int n_outputs;
    uint8_t outputs[MAX_OUTPUTS]; /* steps */
    const char *output_names[MAX_OUTPUTS];
    int n_steps;
    struct step steps[MAX_STEPS];
    uint64_t items[MAX_LIST_ITEMS];
};

/* Starts a program that has no inputs, attributes, steps or outputs. */
void program_init(struct program *program, const char *name);

/* A call with all its arguments left out. */
struct step step_call(const struct primitive *primitive, int column);

/* Puts a step's column, if it has one, in front of a message. False. */
bool step_fail(int column, struct error *err);

/* Makes a program's one output a call of the primitive, on its inputs in order and its attributes
 * by name. It has as many inputs as the primitive takes. */
void program_call(struct program *program, const struct primitive *primitive);
