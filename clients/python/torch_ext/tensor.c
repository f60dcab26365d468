#include "tensor.h"

#include <string.h>

enum { TORCH_CPU = 0 };

/* In the order of c10::ScalarType. */
static const opkiln_dtype dtypes[] = {
    OPKILN_UINT8,   OPKILN_INT8,    OPKILN_INT16,   OPKILN_INT32,       OPKILN_INT64,
    OPKILN_FLOAT16, OPKILN_FLOAT32, OPKILN_FLOAT64, [11] = OPKILN_BOOL, [15] = OPKILN_BFLOAT16,
};
enum { N_DTYPES = sizeof dtypes / sizeof *dtypes };

int32_t torch_dtype(opkiln_dtype dtype)
{
    for (int32_t number = 0; number < N_DTYPES; number++)
        if (dtypes[number] == dtype)
            return number;
    return -1;
}

const char *tensor_read(struct tensor *tensor, torch_handle handle, bool is_written)
{
    struct layout *layout = &tensor->layout;
    int64_t n_elems, offset, *shape, *strides;
    int32_t dtype, device;
    void *data;
    /* First, since an undefined tensor is empty, and has little else. */
    if (torch.get_numel(handle, &n_elems) || !n_elems)
        return "a tensor is empty";
    if (torch.get_dtype(handle, &dtype) || dtype >= N_DTYPES || !dtypes[dtype])
        return "a tensor's dtype is complex, quantized, float8, uint16, uint32 or uint64";
    if (torch.get_dim(handle, &layout->rank) || layout->rank > OPKILN_MAX_RANK)
        return "a tensor has more than 16 axes";
    if (torch.is_neg(handle) || (torch.has_names && torch.has_names(*(void **)handle)))
        return "a tensor is a negated view, or has named axes";
    /* To ask for mutable data copies a lazy clone, so inputs do not. */
    if (torch.get_device_type(handle, &device) || device != TORCH_CPU ||
        torch.get_sizes(handle, &shape) || torch.get_strides(handle, &strides) ||
        torch.get_storage_offset(handle, &offset) ||
        (is_written ? torch.get_mutable_data_ptr : torch.get_const_data_ptr)(handle, &data) ||
        !data)
        return "a tensor has no memory on the CPU";
    for (int64_t axis = 0; axis < layout->rank; axis++) {
        layout->shape[axis] = shape[axis];
        layout->strides[axis] = strides[axis];
    }
    tensor->handle = handle;
    tensor->dtype = dtypes[dtype];
    tensor->data = data;
    tensor->storage = tensor->data - offset * (int64_t)opkiln_dtype_size(tensor->dtype);
    return NULL;
}

bool tensor_init(struct tensor *tensor, opkiln_dtype dtype, const struct layout *layout)
{
    torch_handle handle;
    void *data = NULL;
    if (torch.empty_strided(layout->rank, layout->shape, layout->strides, torch_dtype(dtype),
                            TORCH_CPU, 0, &handle))
        return false;
    torch.get_mutable_data_ptr(handle, &data);
    *tensor = (struct tensor){ handle, dtype, data, data, *layout };
    return true;
}

void tensor_fini(struct tensor *tensor)
{
    if (tensor->handle)
        torch.delete_tensor_object(tensor->handle);
    tensor->handle = NULL;
}

bool layout_is_same(const struct layout *a, const struct layout *b)
{
    size_t size = (size_t)a->rank * sizeof(int64_t);
    return a->rank == b->rank && !memcmp(a->shape, b->shape, size) &&
           !memcmp(a->strides, b->strides, size);
}

bool tensor_is_same(const struct tensor *a, const struct tensor *b)
{
    return a->data == b->data && a->dtype == b->dtype && layout_is_same(&a->layout, &b->layout);
}
