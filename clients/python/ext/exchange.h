/* Classes of array that the extension reads by itself: through DLPack's C exchange API, or else
 * through a capsule. */
#pragma once

#include "operand.h"

/* One such class. It lasts as long as the process. */
struct exchange {
    const struct dl_exchange *api; /* or NULL */
    PyObject *lend; /* without an API, gives an array's capsule and orders no stream */
    PyObject *kind; /* its opkiln._kinds.Kind */
    opkiln_rules rules;
    /* The kind's is_copy_on_write(), or NULL. Such an array shares its original's memory until
     * either is written. DLPack would make the copy, so the kind's view_copy_on_write() describes
     * it. */
    PyObject *is_copy_on_write;
};

/* False, with no exception, unless the object is of exactly such a class and has its elements in
 * memory. Whether they may be written is for the kind's admit() to say. */
bool operand_from_exchange(struct operand *operand, PyObject *object);

static inline bool operand_is_copy_on_write(const struct operand *operand)
{
    return operand->exchange && !operand->is_writable;
}

/* Gives a copy-on-write array memory of its own, so that it can be written. False with no
 * exception. */
bool operand_finish_copy(struct operand *operand, PyObject *object);

/* The framework's current stream on a GPU, for a class that has the API. */
bool exchange_stream(const struct exchange *exchange, opkiln_device device, void **stream);

/* _core.exchange_add(cls, kind, rules[, lend]). Without `lend`, it is false if the class has no API
 * that serves. */
PyObject *exchange_add(PyObject *module, PyObject *args);

/* _core.exchange_stream(cls, gpu) and _core.exchange_empty(cls, view), for a class that was added
 * with the API. The new array has the view's device, dtype and shape, and is row-major. */
PyObject *exchange_get_stream(PyObject *module, PyObject *args);
PyObject *exchange_empty(PyObject *module, PyObject *args);
