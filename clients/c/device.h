/* Tensors on a GPU: which one a request is for, and the stream that it runs on. Any thread. Private
 * to libopkiln. */
#pragma once

#include "clients/c/checks.h"
#include "ops/plan/request.h"
#include "runtime/limits.h"

static inline opkiln_device device_of_tensor(const opkiln_tensor *tensor)
{
    return tensor->struct_size >= END_OF(opkiln_tensor, device) ? tensor->device
                                                                : (opkiln_device){ OPKILN_CPU };
}

static inline bool device_is(opkiln_device given, const struct device *device)
{
    return (int)given.kind == (int)device->backend && given.index == device->index;
}

static inline bool device_is_cpu(opkiln_device device)
{
    return device_is(device, &(struct device){ BACKEND_CPU });
}

/* Sets the device of a request whose operands have been converted from these. They must agree. */
bool device_settle(struct request *request, const opkiln_value *inputs, const opkiln_tensor *out,
                   struct error *err);

/* Asks the driver what a request's GPU is. `flags` are the request's. */
bool device_find_target(struct request *request, uint32_t flags, struct error *err);

/* In place of that, makes it a request for any GPU of that name. */
bool device_name_target(struct request *request, const char *target, struct error *err);

/* `given` may be NULL. */
bool stream_convert(const opkiln_stream *given, int device, struct stream *stream,
                    struct error *err);

/* Copies the elements of a tensor on a GPU to `dense`, in row-major order. */
bool device_read(opkiln_device device, const struct view *view, void *dense, struct error *err);
