/* Python's arrays as the library's tensors, without a copy of their elements. */
#pragma once

#include "operand.h"

/* Takes a plain array, a view, a NumPy scalar or an array that exchange.h reads. Of anything else
 * it returns false, with no exception: opkiln._kinds converts it or says why not. The result
 * borrows from the object. */
bool operand_from_object(struct operand *operand, PyObject *object);
