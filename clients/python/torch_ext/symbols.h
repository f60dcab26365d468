/* The functions of PyTorch that this library calls. They are looked up in the running process, so
 * building needs no PyTorch, and a PyTorch that lacks one is refused before anything has changed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The stable ABI's handles are the addresses of an at::Tensor and of a c10::IValue. */
typedef void *torch_handle;

/* Those that return an int32_t return 0 unless they fail. */
struct torch_symbols {
    /* The stable ABI. */
    int32_t (*get_numel)(torch_handle, int64_t *);
    int32_t (*get_dim)(torch_handle, int64_t *);
    int32_t (*get_sizes)(torch_handle, int64_t **);
    int32_t (*get_strides)(torch_handle, int64_t **);
    int32_t (*get_storage_offset)(torch_handle, int64_t *);
    int32_t (*get_dtype)(torch_handle, int32_t *);
    int32_t (*get_device_type)(torch_handle, int32_t *);
    int32_t (*get_const_data_ptr)(torch_handle, void **);
    int32_t (*get_mutable_data_ptr)(torch_handle, void **);
    int32_t (*item_int64)(torch_handle, int64_t *);
    int32_t (*item_float64)(torch_handle, double *);
    int32_t (*empty_strided)(int64_t rank, const int64_t *shape, const int64_t *strides,
                             int32_t dtype, int32_t device_type, int32_t device_index,
                             torch_handle *);
    int32_t (*new_uninitialized_tensor)(torch_handle *);
    int32_t (*delete_tensor_object)(torch_handle);
    int32_t (*int64_to_ivalue)(int64_t, torch_handle *);
    int32_t (*delete_c10_value_object)(torch_handle);
    int32_t (*record_function_start)(const char *name, void *keywords, void *inputs,
                                     uint64_t n_inputs, void **record);
    int32_t (*record_function_end)(void *record);
    int32_t (*get_num_threads)(uint32_t *);
    int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain,
                            void (*task)(int64_t begin, int64_t end, void *), void *);

    /* C++ functions that C can call. */
    bool (*is_neg)(torch_handle);
    bool (*has_names)(const void *impl); /* NULL in a PyTorch without named tensors */
    int8_t (*default_dtype)(void);

    /* C++ functions whose types are in dispatcher.cpp. */
    void *dispatcher, *find_schema, *computed_kernel, *register_impl, *parse_dispatch_key;
    void *get_warning_handler, *set_warning_handler;
};

extern struct torch_symbols torch;

/* Fills `torch` from a dlopen() handle. Returns NULL, or the name of a symbol that is missing. */
const char *symbols_find(void *library);
