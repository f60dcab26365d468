/* _core.Operation: an operator or expression with its attributes, as a callable. */
#pragma once

#include "call.h"

enum { MAX_ATTRS = 12 };

/* A plan from the library's cache, and what the extension knows of the calls that it runs. */
struct planned_call {
    opkiln_plan *plan; /* or NULL */
    size_t n_inputs;
    int64_t threads;
    uint32_t flags;
    opkiln_rules rules;
    size_t n_named;
    outputs given;
    bool is_brief;
    opkiln_value values[MAX_INPUTS]; /* of which only the scalars are read */
    struct results results;
};

/* A call as PEP 590 makes it, with no tuple and no dict. `names` are those of the last values. */
typedef PyObject *vector_call(PyObject *self, PyObject *const *values, size_t n, PyObject *names);

struct operation {
    PyObject_HEAD vector_call *call;
    opkiln_request request; /* without operands; `n_outs` is the last call's */
    const char *names[MAX_INPUTS];
    opkiln_attr attrs[MAX_ATTRS];
    PyObject *arguments; /* the constructor's, which hold the request's strings */
    PyObject *fallback;  /* or NULL; gets each call that is not `n_inputs` plain values and `out` */
    PyObject *dict;
    Py_ssize_t n_inputs;
    int is_in_place;
    bool takes_rules;           /* from the arrays' framework */
    int64_t rooms[MAX_OUTPUTS]; /* the elements that the next compress is guessed to need */
    bool last_is_in_use;        /* by a thread that has released the GIL */
    struct planned_call last;
};

extern PyType_Spec operation_spec;
extern PyTypeObject *operation_type;

/* Starts a call of the operation. */
void operation_begin(const struct operation *self, struct call *call);

/* run.c. Returns each output, which is the caller's or a new array; of a compress, the part that it
 * wrote. Several come in a tuple. */
PyObject *operation_run(struct operation *self, struct call *call);

/* The same for a call that has an `exchange`, which a profiler shows under `name`. NULL with no
 * exception leaves it to Python. */
PyObject *operation_run_exchanged(struct operation *self, struct call *call, PyObject *name);

/* Runs into the outputs, which the caller gave. If a compress finds too little room, nothing is
 * written, and that is no error: see the call's `counts`. */
bool operation_try(struct operation *self, struct call *call);

typedef opkiln_status describer(opkiln_client *, const opkiln_request *, opkiln_reply_fn *, void *);

/* The replies of opkiln_explain() or opkiln_warm(), for the outputs that a run would make. */
PyObject *operation_describe(struct call *call, describer *describe);
