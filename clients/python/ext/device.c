#include "device.h"

#include "operand.h"

static PyObject *none_if_ok(opkiln_status status)
{
    return check_status(status) ? Py_NewRef(Py_None) : NULL;
}

PyObject *device_alloc(PyObject *Py_UNUSED(module), PyObject *args)
{
    opkiln_device device;
    unsigned long long size;
    void *data;
    return PyArg_ParseTuple(args, "O&K", device_from_object, &device, &size) &&
                   check_status(WITHOUT_GIL(opkiln_device_alloc(device, NULL, size, &data)))
               ? PyLong_FromVoidPtr(data)
               : NULL;
}

PyObject *device_free(PyObject *Py_UNUSED(module), PyObject *args)
{
    opkiln_device device;
    void *data;
    if (!PyArg_ParseTuple(args, "O&O&", device_from_object, &device, address_from_object, &data))
        return NULL;
    return none_if_ok(WITHOUT_GIL(opkiln_device_free(device, NULL, data)));
}

PyObject *device_finish_stream(PyObject *Py_UNUSED(module), PyObject *args)
{
    opkiln_device device;
    opkiln_stream stream = OPKILN_STREAM(NULL);
    if (!PyArg_ParseTuple(args, "O&O&", device_from_object, &device, address_from_object,
                          &stream.handle))
        return NULL;
    return none_if_ok(WITHOUT_GIL(opkiln_stream_finish(device, &stream)));
}

PyObject *device_finish(PyObject *Py_UNUSED(module), PyObject *gpu)
{
    opkiln_device device;
    if (!device_from_object(gpu, &device))
        return NULL;
    return none_if_ok(WITHOUT_GIL(opkiln_device_finish(device)));
}
