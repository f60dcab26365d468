/* The library's own memory on a GPU, and waiting for one. */
#pragma once

#include "core.h"

/* _core.device_alloc(gpu, size) and _core.device_free(gpu, address), on the default stream. */
PyObject *device_alloc(PyObject *module, PyObject *args);
PyObject *device_free(PyObject *module, PyObject *args);

/* _core.stream_finish(gpu, stream), and _core.device_finish(gpu) for all of its streams. */
PyObject *device_finish_stream(PyObject *module, PyObject *args);
PyObject *device_finish(PyObject *module, PyObject *gpu);
