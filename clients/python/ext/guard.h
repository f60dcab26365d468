/* Guards: the tests that nothing which a traced function reads has changed since its trace.
 * opkiln._jit.watch makes them. */
#pragma once

#include "core.h"

/* _core.MISSING, which a guard expects where there is no item or attribute. */
extern PyObject *guard_missing;

/* `guards` is a tuple of (kind, owner, key, expected). One that raises an exception does not hold,
 * and the exception is dropped. */
bool guards_hold(PyObject *guards);
