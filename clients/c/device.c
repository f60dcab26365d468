#include "clients/c/device.h"

#include "clients/c/tensor.h"
#include "runtime/backends.h"

#include <stdio.h>

_Static_assert((int)OPKILN_CPU == BACKEND_CPU && (int)OPKILN_CUDA == BACKEND_CUDA,
               "a kind is a back end");

struct device_text {
    char chars[24];
};

static struct device_text device_text(opkiln_device device)
{
    struct device_text text = { "the CPU" };
    if (device.kind == OPKILN_CUDA)
        snprintf(text.chars, sizeof text.chars, "cuda:%d", device.index);
    return text;
}

static bool check_device(opkiln_device device, struct error *err)
{
    if ((unsigned)device.kind >= N_BACKENDS)
        return fail(err, ERR_ARGUMENT, "%d is not a kind of device", (int)device.kind);
    return device.index == 0 || (device.kind != OPKILN_CPU && device.index > 0) ||
           fail(err, ERR_ARGUMENT, "there is no device %s:%d",
                device.kind == OPKILN_CPU ? "cpu" : "cuda", device.index);
}

/* The first tensor of a request. */
struct first {
    const char *name;
    opkiln_device device;
};

static bool add_tensor(struct request *request, struct first *first, const char *name,
                       const opkiln_tensor *tensor, const struct view *view, struct error *err)
{
    opkiln_device device = device_of_tensor(tensor);
    if (!check_device(device, err))
        return request_fail(request, name, err);
    if (!first->name) {
        *first = (struct first){ name, device };
        request->device = (struct device){ (enum backend_kind)device.kind, device.index };
    }
    request->device.has_unaligned |= !view_is_aligned(view);
    return device_is(device, &request->device) ||
           fail(err, ERR_ARGUMENT, "%s is on %s, but %s is on %s; move them to one device",
                first->name, device_text(first->device).chars, name, device_text(device).chars) ||
           request_fail(request, NULL, err);
}

NOT_INLINED bool device_settle(struct request *request, const opkiln_value *inputs,
                               const opkiln_tensor *out, struct error *err)
{
    struct first first = { 0 };
    for (int i = 0; i < request_n_values(request); i++)
        if (inputs[i].kind == OPKILN_VALUE_TENSOR &&
            !add_tensor(request, &first, request_value_name(request, i), inputs[i].as.tensor,
                        &request->inputs[request_slot(request, i)].view, err))
            return false;
    for (int i = 0; request->has_outs && i < request->program->n_outputs; i++)
        if (!add_tensor(request, &first, request->program->output_names[i], tensor_at(out, i),
                        &request->outs[i], err))
            return false;
    return true;
}

NOT_INLINED bool device_find_target(struct request *request, uint32_t flags, struct error *err)
{
    struct device *device = &request->device;
    if (flags & OPKILN_SERVED)
        error_set(err, ERR_ARGUMENT,
                  "the daemon cannot reach the memory of cuda:%d, so the run cannot be served",
                  device->index);
    else if (backends[device->backend]->devices->find_target(device->index, &device->target, err))
        return true;
    return request_fail(request, NULL, err);
}

NOT_INLINED bool device_name_target(struct request *request, const char *target, struct error *err)
{
    return request_aim_at_gpu(request, target, err) || request_fail(request, NULL, err);
}

NOT_INLINED bool stream_convert(const opkiln_stream *given, int device, struct stream *stream,
                                struct error *err)
{
    *stream = (struct stream){ device };
    if (!given)
        return true;
    if (!check_struct(given, opkiln_stream, err))
        return false;
    *stream =
        (struct stream){ device, given->handle, given->allocate, given->release, given->context };
    return !given->allocate == !given->release ||
           fail(err, ERR_ARGUMENT, "a stream has both allocate and release, or neither");
}

/* NULL on failure. */
static const struct device_functions *reach(opkiln_device device, const opkiln_stream *given,
                                            struct stream *stream, struct error *err)
{
    if (!check_device(device, err) || !stream_convert(given, device.index, stream, err))
        return NULL;
    if (device.kind == OPKILN_CPU)
        error_set(err, ERR_ARGUMENT, "the device must be a GPU, not the CPU");
    return backends[device.kind]->devices;
}

bool device_read(opkiln_device device, const struct view *view, void *dense, struct error *err)
{
    struct stream stream;
    const struct device_functions *gpu = reach(device, NULL, &stream, err);
    size_t size = (size_t)(view->span.high - view->span.low);
    if (!gpu || view->n_elems == 0)
        return gpu != NULL;
    AUTO_FREE char *span = malloc(size);
    if (!span)
        return fail_memory(err);
    if (!gpu->fetch(&stream, span, view->data + view->span.low, size, err))
        return false;
    struct view fetched = *view;
    fetched.data = span - view->span.low;
    view_read(&fetched, 0, fetched.n_elems, dense);
    return true;
}

opkiln_status opkiln_device_alloc(opkiln_device device, const opkiln_stream *stream, size_t size,
                                  void **data)
{
    struct error err;
    struct stream converted;
    const struct device_functions *gpu =
        require(data, &err) ? reach(device, stream, &converted, &err) : NULL;
    void *memory = gpu ? gpu->allocate(&converted, size, &err) : NULL;
    if (memory)
        *data = memory;
    return outcome(memory != NULL, &err);
}

opkiln_status opkiln_device_free(opkiln_device device, const opkiln_stream *stream, void *data)
{
    struct error err;
    struct stream converted;
    const struct device_functions *gpu = reach(device, stream, &converted, &err);
    return outcome(gpu && (!data || gpu->free(&converted, data, &err)), &err);
}

opkiln_status opkiln_stream_finish(opkiln_device device, const opkiln_stream *stream)
{
    struct error err;
    struct stream converted;
    const struct device_functions *gpu = reach(device, stream, &converted, &err);
    return outcome(gpu && gpu->fetch(&converted, NULL, NULL, 0, &err), &err);
}

opkiln_status opkiln_device_finish(opkiln_device device)
{
    struct error err;
    struct stream converted;
    const struct device_functions *gpu = reach(device, NULL, &converted, &err);
    return outcome(gpu && gpu->finish(device.index, &err), &err);
}
