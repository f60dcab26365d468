/* _core.Set: an opkiln_set. */
#pragma once

#include "core.h"

struct set {
    PyObject_HEAD opkiln_set *set;
    uint64_t serial; /* unlike its address, never another set's */
};

extern PyType_Spec set_spec;
extern PyTypeObject *set_type;
