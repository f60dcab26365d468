/* _core.View: memory that is not a plain NumPy array, described for the library. */
#pragma once

#include "operand.h"

struct view {
    PyObject_HEAD struct operand operand;
    PyObject *owner; /* keeps the memory alive */
};

extern PyType_Spec view_spec;
extern PyTypeObject *view_type;

/* A view with no data yet. */
struct view *view_new(PyObject *owner, opkiln_dtype dtype, int64_t rank);

/* dlpack.c: _core.view_dlpack(capsule) and View.to_dlpack(versioned). */
PyObject *view_from_dlpack(PyObject *module, PyObject *capsule);
PyObject *view_to_dlpack(PyObject *self, PyObject *is_versioned);
