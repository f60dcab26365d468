/* _core.Jitted: the repeated calls of a traced function. opkiln._jit.function adds the rest. */
#pragma once

#include "core.h"

extern PyType_Spec jitted_spec;

/* _core.guards_hold(guards) */
PyObject *jitted_guards_hold(PyObject *module, PyObject *guards);

/* _core.variant_serves(variant, args, keywords) */
PyObject *jitted_variant_serves(PyObject *module, PyObject *args);

/* _core.may_overlap(a, b), which is false unless both are arrays that objects.h takes. */
PyObject *jitted_may_overlap(PyObject *module, PyObject *args);
