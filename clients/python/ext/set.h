/* _core.Set: an opkiln_set. */
#pragma once

#include "core.h"

struct set {
    PyObject_HEAD opkiln_set *set;
};

extern PyType_Spec set_spec;
extern PyTypeObject *set_type;
