"""The stand-in driver (tests/cuda/driver/stand_in.h), as an array library would call it.

No context stays current, so opkiln must find its own.
"""

import contextlib
import ctypes as c
import functools

from libopkiln import BUILD

EMULATED = BUILD / "emulated"
GPUS = (0, 1)

_NON_BLOCKING, _GLOBAL_CAPTURE = 1, 0

# A copy reads the host's memory only when its stream gets there.
_sources = []


@functools.cache
def load():
    """Once the stand-in is loaded, it is what a later load of libcuda.so.1 finds."""
    driver = c.CDLL(str(EMULATED / "libcuda.so.1"))
    driver.stand_in_count.restype = c.c_long
    driver.cuInit(0)
    return driver


def count(name):
    return load().stand_in_count(name.encode())


def _call(name, *arguments):
    result = getattr(load(), name)(*(c.c_void_p(a) if type(a) is int else a for a in arguments))
    if result:
        raise (MemoryError if result == 2 else RuntimeError)(f"{name}: CUDA error {result}")


def call(gpu, name, *arguments):
    """An argument that is `...` is the function's result."""
    context, result = c.c_void_p(), c.c_void_p()
    _call("cuDevicePrimaryCtxRetain", c.byref(context), gpu)
    _call("cuCtxPushCurrent_v2", context)
    try:
        _call(name, *(c.byref(result) if each is ... else each for each in arguments))
    finally:
        _call("cuCtxPopCurrent_v2", None)
    return result.value


def finish_all():
    for gpu in GPUS:
        call(gpu, "cuCtxSynchronize")
    _sources.clear()


class Stream:
    """Unless it is the default one, nothing orders it with any other."""

    def __init__(self, gpu, is_default=False):
        self.gpu = gpu
        self.handle = 0 if is_default else call(gpu, "cuStreamCreate", ..., _NON_BLOCKING)
        self._graph = None

    def allocate(self, size):
        """The address, and a function that frees it."""
        if self._graph:
            return self._graph.allocate(size)
        address = call(self.gpu, "cuMemAllocAsync", ..., size or 1, self.handle)
        return address, lambda: call(self.gpu, "cuMemFreeAsync", address, self.handle)

    def write(self, address, data):
        _sources.append(data)
        call(self.gpu, "cuMemcpyHtoDAsync_v2", address, data, len(data), self.handle)

    def read(self, address, size):
        data = c.create_string_buffer(size)
        call(self.gpu, "cuMemcpyDtoHAsync_v2", data, address, size, self.handle)
        call(self.gpu, "cuStreamSynchronize", self.handle)
        return data.raw

    def copy(self, to, source, size):
        call(self.gpu, "cuMemcpyDtoDAsync_v2", to, source, size, self.handle)

    def read_later(self, address, size):
        """A buffer that is filled when the stream gets there."""
        _sources.append(c.create_string_buffer(size))
        call(self.gpu, "cuMemcpyDtoHAsync_v2", _sources[-1], address, size, self.handle)
        return _sources[-1]

    def hold_back(self, other):
        """Makes the stream whose handle is `other` wait for what is on this one."""
        event = call(self.gpu, "cuEventCreate", ..., 0)
        call(self.gpu, "cuEventRecord", event, self.handle)
        call(self.gpu, "cuStreamWaitEvent", other, event, 0)

    @contextlib.contextmanager
    def capture(self):
        """In the strictest mode. Leaving fails if some call has spoilt the capture."""
        self._graph = graph = Graph(self)
        call(self.gpu, "cuStreamBeginCapture_v2", self.handle, _GLOBAL_CAPTURE)
        try:
            yield graph
        finally:
            self._graph = None
            graph.handle = call(self.gpu, "cuStreamEndCapture", self.handle, ...)


class Graph:
    """As in PyTorch, what is allocated during a capture comes from a pool that the graph keeps."""

    _POOL_BYTES = 1 << 20

    def __init__(self, stream):
        self._stream, self._n_used = stream, 0
        self._pool, self._free = stream.allocate(self._POOL_BYTES)

    def __del__(self):
        self._free()

    def allocate(self, size):
        address = self._pool + self._n_used
        self._n_used += size + -size % 256
        assert self._n_used <= self._POOL_BYTES
        return address, lambda: self

    def launch(self):
        gpu = self._stream.gpu
        executable = call(gpu, "cuGraphInstantiateWithFlags", ..., self.handle, 0)
        call(gpu, "cuGraphLaunch", executable, self._stream.handle)
