/* Python's objects as the values of a request. */
#pragma once

#include "operand.h"

/* As operand_from_object(), but it also takes scalars and sets. A tensor is put in `operand`. */
bool value_from_object(opkiln_value *value, struct operand *operand, PyObject *object);
