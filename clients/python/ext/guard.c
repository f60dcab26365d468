#include "guard.h"

/* As in opkiln._jit.watch. */
enum guard { GUARD_ITEM, GUARD_ATTRIBUTE, GUARD_LENGTH, GUARD_ITEMS, GUARD_ELEMENTS };

PyObject *guard_missing;

/* Takes the reference to `found`, which is NULL after a failed look-up. */
static bool is_expected(PyObject *found, PyObject *expected)
{
    if (!found)
        PyErr_Clear();
    Py_XDECREF(found);
    return (found ?: guard_missing) == expected;
}

static bool has_items(PyObject *container, PyObject *expected)
{
    Py_ssize_t n = PyTuple_Size(expected);
    AUTO_REF PyObject *items = PyObject_Size(container) == n ? PyObject_GetIter(container) : NULL;
    for (Py_ssize_t i = 0; items && i < n; i++)
        if (!is_expected(PyIter_Next(items), PyTuple_GetItem(expected, i)))
            return false;
    return items;
}

/* `copy` is row-major. */
static bool has_elements(PyArrayObject *array, PyArrayObject *copy)
{
    if (!PyArray_SAMESHAPE(array, copy) || PyArray_DESCR(array) != PyArray_DESCR(copy))
        return false;
    AUTO_REF PyObject *ordered = PyArray_FromArray(array, NULL, NPY_ARRAY_C_CONTIGUOUS);
    return ordered && memcmp(PyArray_DATA((PyArrayObject *)ordered), PyArray_DATA(copy),
                             (size_t)PyArray_NBYTES(copy)) == 0;
}

static bool holds(PyObject *guard)
{
    PyObject *owner = PyTuple_GetItem(guard, 1), *key = PyTuple_GetItem(guard, 2);
    PyObject *expected = PyTuple_GetItem(guard, 3);
    switch ((enum guard)PyLong_AsLong(PyTuple_GetItem(guard, 0))) {
    case GUARD_ITEM:
        return PyDict_CheckExact(owner)
                   ? (PyDict_GetItemWithError(owner, key) ?: guard_missing) == expected
                   : is_expected(PyObject_GetItem(owner, key), expected);
    case GUARD_ATTRIBUTE:
        return is_expected(PyObject_GetAttr(owner, key), expected);
    case GUARD_LENGTH:
        return PyObject_Size(owner) == PyLong_AsSsize_t(expected);
    case GUARD_ITEMS:
        return has_items(owner, expected);
    case GUARD_ELEMENTS:
        return has_elements((PyArrayObject *)owner, (PyArrayObject *)expected);
    }
    return false;
}

bool guards_hold(PyObject *guards)
{
    for (Py_ssize_t i = 0, n = PyTuple_Size(guards); i < n; i++) {
        if (!holds(PyTuple_GetItem(guards, i))) {
            PyErr_Clear();
            return false;
        }
    }
    return true;
}
