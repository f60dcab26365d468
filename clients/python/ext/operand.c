#include "operand.h"

#include "set.h"
#include "view.h"

/* By type number, of which there are several for one width. */
static const uint8_t dtypes[NPY_HALF + 1] = {
    [NPY_BOOL] = OPKILN_BOOL,      [NPY_BYTE] = OPKILN_INT8,        [NPY_UBYTE] = OPKILN_UINT8,
    [NPY_SHORT] = OPKILN_INT16,    [NPY_USHORT] = OPKILN_UINT16,    [NPY_INT] = OPKILN_INT32,
    [NPY_UINT] = OPKILN_UINT32,    [NPY_LONG] = OPKILN_INT64,       [NPY_ULONG] = OPKILN_UINT64,
    [NPY_LONGLONG] = OPKILN_INT64, [NPY_ULONGLONG] = OPKILN_UINT64, [NPY_HALF] = OPKILN_FLOAT16,
    [NPY_FLOAT] = OPKILN_FLOAT32,  [NPY_DOUBLE] = OPKILN_FLOAT64,
};

static PyArray_Descr *get_bfloat16(void)
{
    static PyArray_Descr *descr;
    if (descr)
        return descr;
    AUTO_REF PyObject *module = PyImport_ImportModule("ml_dtypes");
    AUTO_REF PyObject *type = module ? PyObject_GetAttrString(module, "bfloat16") : NULL;
    return type && PyArray_DescrConverter(type, &descr) ? descr : NULL;
}

static opkiln_dtype dtype_from_numpy(const PyArray_Descr *descr)
{
    if (!PyArray_ISNBO(descr->byteorder) || descr->type_num < 0)
        return OPKILN_NO_DTYPE;
    if (descr->type_num <= NPY_HALF)
        return dtypes[descr->type_num];
    const PyArray_Descr *bfloat16 = get_bfloat16();
    PyErr_Clear();
    return bfloat16 && descr->type_num == bfloat16->type_num ? OPKILN_BFLOAT16 : OPKILN_NO_DTYPE;
}

PyArray_Descr *dtype_to_numpy(opkiln_dtype dtype)
{
    for (int number = 0; number <= NPY_HALF; number++)
        if (dtypes[number] == dtype)
            return PyArray_DescrFromType(number);
    return (PyArray_Descr *)Py_XNewRef((PyObject *)get_bfloat16());
}

void operand_copy(struct operand *to, const struct operand *from)
{
    *to = *from;
    to->tensor.shape = to->shape;
    if (to->tensor.strides)
        to->tensor.strides = to->strides;
}

static bool from_array(struct operand *operand, PyArrayObject *array)
{
    opkiln_dtype dtype = dtype_from_numpy(PyArray_DESCR(array));
    int rank = PyArray_NDIM(array);
    if (!dtype || rank > OPKILN_MAX_RANK)
        return false;
    operand_init(operand, dtype, rank);
    operand->tensor.data = PyArray_DATA(array);
    operand->tensor.strides = operand->strides;
    operand->is_writable = PyArray_ISWRITEABLE(array);
    for (int axis = 0; axis < rank; axis++) {
        operand->shape[axis] = PyArray_DIM(array, axis);
        operand->strides[axis] = PyArray_STRIDE(array, axis);
    }
    return true;
}

/* It has a dtype, and so promotes as an array of rank 0. */
static bool from_numpy_scalar(struct operand *operand, PyObject *scalar)
{
    AUTO_REF PyObject *array = PyArray_FromScalar(scalar, NULL);
    if (!array || !from_array(operand, (PyArrayObject *)array)) {
        PyErr_Clear();
        return false;
    }
    memcpy(&operand->item, operand->tensor.data, opkiln_dtype_size(operand->tensor.dtype));
    operand->tensor.data = &operand->item;
    operand->is_writable = false;
    return true;
}

bool operand_from_object(struct operand *operand, PyObject *object)
{
    if (PyArray_CheckExact(object))
        return from_array(operand, (PyArrayObject *)object);
    if (Py_IS_TYPE(object, view_type)) {
        operand_copy(operand, &((struct view *)object)->operand);
        return true;
    }
    return PyObject_TypeCheck(object, &PyGenericArrType_Type) && from_numpy_scalar(operand, object);
}

static bool from_integer(opkiln_value *value, PyObject *integer)
{
    int overflow;
    *value = opkiln_int(PyLong_AsLongLongAndOverflow(integer, &overflow));
    if (overflow == 0)
        return true;
    *value = opkiln_uint(PyLong_AsUnsignedLongLong(integer));
    bool fits = !PyErr_Occurred();
    PyErr_Clear();
    return fits;
}

bool value_from_object(opkiln_value *value, struct operand *operand, PyObject *object)
{
    if (PyLong_CheckExact(object))
        return from_integer(value, object);
    if (PyFloat_CheckExact(object))
        *value = opkiln_float(PyFloat_AsDouble(object));
    else if (PyBool_Check(object))
        *value = opkiln_bool(object == Py_True);
    else if (operand_from_object(operand, object))
        *value = opkiln_tensor_value(&operand->tensor);
    else if (PyObject_TypeCheck(object, set_type))
        *value = opkiln_set_value(((struct set *)object)->set);
    else
        return false;
    return true;
}
