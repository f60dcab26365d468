#include "symbols.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

struct torch_symbols torch;

#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

/* A C++ name spells its parameters' types, so one that has changed them is not found. */
static const struct symbol {
    void *field;
    const char *name;
    bool is_optional;
} symbols[] = {
    { &torch.get_numel, "aoti_torch_get_numel" },
    { &torch.get_dim, "aoti_torch_get_dim" },
    { &torch.get_sizes, "aoti_torch_get_sizes" },
    { &torch.get_strides, "aoti_torch_get_strides" },
    { &torch.get_storage_offset, "aoti_torch_get_storage_offset" },
    { &torch.get_dtype, "aoti_torch_get_dtype" },
    { &torch.get_device_type, "aoti_torch_get_device_type" },
    { &torch.get_const_data_ptr, "torch_get_const_data_ptr" },
    { &torch.get_mutable_data_ptr, "torch_get_mutable_data_ptr" },
    { &torch.item_int64, "aoti_torch_item_int64" },
    { &torch.item_float64, "aoti_torch_item_float64" },
    { &torch.empty_strided, "aoti_torch_empty_strided" },
    { &torch.new_uninitialized_tensor, "aoti_torch_new_uninitialized_tensor" },
    { &torch.delete_tensor_object, "aoti_torch_delete_tensor_object" },
    { &torch.int64_to_ivalue, "aoti_torch_int64_to_ivalue" },
    { &torch.delete_c10_value_object, "aoti_torch_delete_c10_value_object" },
    { &torch.record_function_start, "aoti_record_function_start" },
    { &torch.record_function_end, "aoti_record_function_end" },
    { &torch.get_num_threads, "torch_get_num_threads" },
    { &torch.parallel_for, "torch_parallel_for" },

    { &torch.is_neg, "_ZN2at6native6is_negERKNS_6TensorE" },
    { &torch.has_names, "_ZN2at4impl9has_namesEPKN3c1010TensorImplE", .is_optional = true },
    { &torch.default_dtype, "_ZN3c1031get_default_dtype_as_scalartypeEv" },

    { &torch.dispatcher, "_ZN3c1010Dispatcher13realSingletonEv" },
    { &torch.find_schema, "_ZN3c1010Dispatcher17findSchemaOrThrowEPKcS2_" },
    { &torch.computed_kernel,
      "_ZNK3c104impl13OperatorEntry31getComputedKernelForDispatchKeyENS_11DispatchKeyE" },
    { &torch.register_impl,
      "_ZN3c1010Dispatcher12registerImplENS_12OperatorNameESt8optionalINS_11DispatchKeyEE"
      "NS_14KernelFunctionES2_INS_4impl12CppSignatureEE"
      "St10unique_ptrINS_14FunctionSchemaESt14default_deleteISA_EE" STRING },
    { &torch.parse_dispatch_key, "_ZN3c1016parseDispatchKeyERK" STRING },
    { &torch.get_warning_handler, "_ZN3c1012WarningUtils19get_warning_handlerEv" },
    { &torch.set_warning_handler,
      "_ZN3c1012WarningUtils19set_warning_handlerEPNS_14WarningHandlerE" },
};

const char *symbols_find(void *library)
{
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address && !symbols[i].is_optional)
            return symbols[i].name;
        memcpy(symbols[i].field, &address, sizeof address);
    }
    return NULL;
}
