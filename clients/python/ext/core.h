/* opkiln._core: what the Python package needs of libopkiln, on the stable ABI of Python 3.11.
 * Callers hold the GIL. A function that fails sets a Python exception. */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL opkiln_numpy_api
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <opkiln.h>
#include <string.h>

static inline void drop_reference(PyObject **object)
{
    Py_XDECREF(*object);
}

/* A reference that its scope owns. */
#define AUTO_REF __attribute__((cleanup(drop_reference)))

/* gil.c. Other threads run between these two, and so do signal handlers if the library's call is
 * long. One that raises an exception ends that call. */
void gil_release(void);
void gil_take(void);

/* For opkiln_set_interrupt(). */
bool gil_run_handlers(void);

/* Evaluates a call of the library between those two. */
#define WITHOUT_GIL(call)                                                                          \
    ({                                                                                             \
        gil_release();                                                                             \
        opkiln_status status_ = (call);                                                            \
        gil_take();                                                                                \
        status_;                                                                                   \
    })

/* The process's client, which reads the environment at its first use and is never closed. */
opkiln_client *get_client(void);

/* The same, or NULL before its first use. It needs no GIL. */
opkiln_client *opened_client(void);

/* True for OPKILN_OK. Otherwise raises this thread's last error, unless a signal's handler has
 * raised its own. */
bool check_status(opkiln_status status);

/* Whether the exception that is set is of that class of opkiln.errors. */
bool error_is(const char *name);

/* The end of every tp_dealloc. */
void free_instance(PyObject *self);

PyObject *extents_to_tuple(const int64_t *extents, int64_t rank);

/* registry.c. The first two collect the replies of a call that is made WITHOUT_GIL(). */
void registry_add_reply(void *list, const char *json);
PyObject *registry_end_call(PyObject *list, opkiln_status status);
PyObject *registry_call(PyObject *module, PyObject *args);
PyObject *registry_parse_description(PyObject *module, PyObject *args);
PyObject *registry_import(PyObject *module, PyObject *args);
PyObject *registry_transfer(PyObject *module, PyObject *args);
