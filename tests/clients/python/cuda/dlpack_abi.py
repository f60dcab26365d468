"""DLPack's structs and capsules for ctypes, declared apart from the extension's own."""

import ctypes as c

import ml_dtypes
import numpy as np

CUDA = 2
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )

    @property
    def dtype(self):
        return np.dtype("bool" if self.code == 6 else f"{_KINDS[self.code]}{self.bits}")


_Deleter = c.PYFUNCTYPE(None, c.c_void_p)


class Legacy(c.Structure):
    _fields_ = (("tensor", Tensor), ("context", c.c_void_p), ("deleter", _Deleter))


class Versioned(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", _Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


_Result = c.POINTER(c.c_void_p)


class Exchange(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("older", c.c_void_p),
        ("allocate", c.PYFUNCTYPE(c.c_int, c.POINTER(Tensor), _Result, c.c_void_p, c.c_void_p)),
        ("lend", c.c_void_p),
        ("adopt", c.PYFUNCTYPE(c.c_int, c.c_void_p, _Result)),
        ("describe", c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(Tensor))),
        ("current_stream", c.PYFUNCTYPE(c.c_int, c.c_int32, c.c_int32, _Result)),
    )


def _api(name, result, *parameters):
    return c.PYFUNCTYPE(result, *parameters)((name, c.pythonapi))


_get_pointer = _api("PyCapsule_GetPointer", c.c_void_p, c.py_object, c.c_char_p)
_get_name = _api("PyCapsule_GetName", c.c_char_p, c.py_object)
_set_name = _api("PyCapsule_SetName", c.c_int, c.py_object, c.c_char_p)
new_capsule = _api("PyCapsule_New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)

# A capsule keeps only a pointer to its name.
EXCHANGE_NAME = b"dlpack_exchange_api"
_STRUCTS = {b"dltensor": Legacy, b"dltensor_versioned": Versioned, EXCHANGE_NAME: Exchange}
_USED = {Legacy: b"used_dltensor", Versioned: b"used_dltensor_versioned"}


def struct_in(capsule):
    name = _get_name(capsule)
    return _STRUCTS[name].from_address(_get_pointer(capsule, name))


def consume(capsule):
    """The capsule's struct, whose deleter the caller must call."""
    managed = struct_in(capsule)
    _set_name(capsule, _USED[type(managed)])
    return managed


def capsule_of(layout, address, gpu, max_version):
    """NumPy's capsule for `layout`, which it keeps alive, made to point at a GPU's memory."""
    is_bfloat = layout.dtype == ml_dtypes.bfloat16
    capsule = (layout.view("u2") if is_bfloat else layout).__dlpack__(max_version=max_version)
    tensor = struct_in(capsule).tensor
    tensor.data, tensor.device_type, tensor.device_id = address, CUDA, gpu
    if is_bfloat:
        tensor.code = 4
    return capsule
