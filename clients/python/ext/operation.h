/* _core.Operation: an operator or expression with its attributes, as a callable. */
#pragma once

#include "call.h"

enum { MAX_ATTRS = 12 };

/* A plan from the library's cache, and what the extension knows of the calls that it runs. */
struct planned_call {
    opkiln_plan *plan; /* or NULL */
    size_t n_inputs;
    int64_t threads;
    bool has_out;
    bool is_brief;
    struct operand result;
};

struct operation {
    PyObject_HEAD opkiln_request request; /* without operands */
    const char *names[MAX_INPUTS];
    opkiln_attr attrs[MAX_ATTRS];
    PyObject *arguments; /* the constructor's, which hold the request's strings */
    PyObject *fallback;  /* or NULL; gets each call that is not `n_inputs` plain values and `out` */
    PyObject *dict;
    Py_ssize_t n_inputs;
    int is_in_place;
    int64_t room;        /* what the next compress is guessed to need */
    bool last_is_in_use; /* by a thread that has released the GIL */
    struct planned_call last;
};

extern PyType_Spec operation_spec;
extern PyTypeObject *operation_type;

/* _core.set_threads(n) */
PyObject *operation_set_threads(PyObject *module, PyObject *args);

/* What that set, or 0. It needs no GIL. */
int operation_threads(void);

/* run.c. Returns `out`, or a new array if that is NULL; of a compress, the part that it wrote. */
PyObject *operation_run(struct operation *self, struct call *call, PyObject *out);

/* Runs into the call's output. A compress that finds too little room there writes nothing, and is
 * no error: see the call's `count`. */
bool operation_try(struct operation *self, struct call *call);
