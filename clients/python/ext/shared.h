/* NumPy arrays on memory that the daemon can map. */
#pragma once

#include "core.h"

/* Takes the reference to `descr`. `strides` is NULL, or those of some dense layout. */
PyObject *shared_array_new(PyArray_Descr *descr, int rank, const int64_t *shape,
                           const int64_t *strides);

/* _core.shared_empty(shape, dtype) */
PyObject *shared_empty(PyObject *module, PyObject *args);
