/* The framework that makes a call's results, if they are not NumPy's, and its temporaries on a GPU.
 * The work is done by the methods of an opkiln._kinds.Kind. */
#pragma once

#include "operand.h"

struct maker {
    PyObject *kind; /* borrowed, or NULL if NumPy makes the results */
    opkiln_device device;
    opkiln_stream stream;
    PyObject *temporaries; /* a dict of arrays by address, or NULL before the first */
    PyObject *failure[3];  /* why a temporary could not be made, as from PyErr_Fetch() */
};

/* Once, when the module is loaded. */
bool makers_init(void);

/* It starts with the default stream, and leaves temporaries to the library. */
void maker_init(struct maker *maker, PyObject *kind, opkiln_device device);

/* Asks the kind for its current stream. */
bool maker_find_stream(const struct maker *maker, void **handle);

/* Runs go on this stream, and take their temporaries from the kind. */
void maker_use_stream(struct maker *maker, void *handle);

/* If a temporary could not be made, the framework's exception replaces any that is set. */
void maker_fini(struct maker *maker);

/* A new array of the tensor's dtype and shape, which `operand` then describes. */
PyObject *maker_empty(const struct maker *maker, const opkiln_tensor *tensor,
                      struct operand *operand);

/* Whether maker_shorten() works. If not, a compress must count before it allocates. */
bool maker_can_shorten(const struct maker *maker);
PyObject *maker_shorten(const struct maker *maker, PyObject *array, int64_t count);

/* The most threads for a call on these tuples of arrays, negated if a profiler is on. It is 0 if
 * the kind wants to see the call in Python, and with an exception. */
long maker_admit(const struct maker *maker, PyObject *inputs, PyObject *outs);

/* Shows the time between these two in the framework's profiler. The first returns a new reference,
 * and the second keeps any exception that is set. */
PyObject *maker_begin_span(const struct maker *maker, PyObject *name);
void maker_end_span(PyObject *span);

/* Tells the kind that a call which it admitted has written this tuple of arrays. */
bool maker_mark_written(const struct maker *maker, PyObject *outs);
