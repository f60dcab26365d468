/* A small builder over the LLVM C API. It alone chooses predicates, states alignment, declares
 * intrinsics and wires branches. One thread.
 *
 * Every value is held as an integer of its dtype's width, so moving a float never changes its bits.
 */
#pragma once

#include "kernel/key.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>

enum { MAX_LANES = 64 };

struct ir {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMValueRef function; /* the one being written */
    enum isa isa;
    int max_lanes; /* of any value that the element code is given */
};

struct ir_value {
    LLVMValueRef ref;
    enum dtype dtype; /* DTYPE_MASK for truth values */
    int lanes;        /* 0 for a plain number */
};

/* Elements in memory, of any alignment. */
struct ir_array {
    LLVMValueRef base;
    enum dtype dtype;
    enum layout layout;
    struct ir_value stride; /* in bytes; where the layout is strided or has a step */
};

void ir_init(struct ir *ir, enum isa isa);
void ir_fini(struct ir *ir);

/* Consumes an LLVM error, if it is one, and reports it as "LLVM cannot <action> the kernel". */
bool llvm_succeeded(LLVMErrorRef failure, const char *action, struct error *err);

/* Starts `int64_t name(const void *)`, and returns its argument. */
LLVMValueRef ir_begin_function(struct ir *ir, const char *name);
/* The same, for a function of any type. */
LLVMValueRef ir_begin_typed_function(struct ir *ir, const char *name, LLVMTypeRef type);
/* Of the function that is being written. `value` may be NULL. */
void ir_add_attribute(struct ir *ir, const char *name, const char *value);
void ir_return(struct ir *ir, struct ir_value value);

LLVMTypeRef ir_type(struct ir *ir, enum dtype dtype, int lanes);

/* Calls an intrinsic, which must exist. `overloads` are the types that its name is formed from. */
LLVMValueRef ir_intrinsic(struct ir *ir, const char *name, LLVMTypeRef *overloads, int n_overloads,
                          LLVMValueRef *args, int n_args);

/* Values */

struct ir_value ir_constant(struct ir *ir, enum dtype dtype, int lanes, uint64_t bits);
struct ir_value ir_index(struct ir *ir, int64_t value);
struct ir_value ir_bytes(struct ir *ir, const uint8_t *bytes, int lanes);
struct ir_value ir_splat(struct ir *ir, struct ir_value number, int lanes);

struct ir_value ir_binary(struct ir *ir, LLVMOpcode opcode, struct ir_value a, struct ir_value b);

/* The same, with a constant on the right. */
struct ir_value ir_with(struct ir *ir, LLVMOpcode opcode, struct ir_value a, int64_t b);

struct ir_value ir_not(struct ir *ir, struct ir_value a);

/* By `a`'s dtype: signed, unsigned, or float32 and float64. */
struct ir_value ir_compare(struct ir *ir, int relation, struct ir_value a, struct ir_value b);
struct ir_value ir_compare_with(struct ir *ir, int relation, struct ir_value a, int64_t b);

struct ir_value ir_choose(struct ir *ir, struct ir_value mask, struct ir_value a,
                          struct ir_value b);

/* The same, but float32 and float64 are chosen as floats, so that LLVM can join the choice to the
 * arithmetic around it. */
struct ir_value ir_choose_number(struct ir *ir, struct ir_value mask, struct ir_value a,
                                 struct ir_value b);

/* Truncates an integer or mask, or extends it as its own sign says. */
struct ir_value ir_resize(struct ir *ir, struct ir_value a, enum dtype dtype);

/* The same bits as other lanes. */
struct ir_value ir_reinterpret(struct ir *ir, struct ir_value a, enum dtype dtype, int lanes);

/* The lanes that `picks` numbers, or those from `first` on. Any outside `a` are undefined. */
struct ir_value ir_pick(struct ir *ir, struct ir_value a, const int *picks, int lanes);
struct ir_value ir_slice(struct ir *ir, struct ir_value a, int first, int lanes);
/* The lanes of `a`, then those of `b`, which has as many. */
struct ir_value ir_join(struct ir *ir, struct ir_value a, struct ir_value b);
struct ir_value ir_lane(struct ir *ir, struct ir_value a, struct ir_value number);
/* A vector of these numbers. */
struct ir_value ir_vector(struct ir *ir, const struct ir_value *numbers, int lanes);
/* 0, 1, 2 and so on, as int64. */
struct ir_value ir_lane_numbers(struct ir *ir, int lanes);

/* Converts as C does, between integers, float32 and float64, and between float32 and float16 where
 * the CPU can. A float that its new integer dtype cannot hold gives poison. */
struct ir_value ir_convert(struct ir *ir, struct ir_value a, enum dtype dtype);
/* Arithmetic on bits that stand for the float of their width, float32 or float64. */
struct ir_value ir_float_binary(struct ir *ir, LLVMOpcode opcode, struct ir_value a,
                                struct ir_value b);
/* A float intrinsic, such as llvm.sqrt, whose arguments and result are all float32 or float64. */
struct ir_value ir_float_call(struct ir *ir, const char *name, const struct ir_value *args,
                              int n_args);
/* The float nearest to `value`, with the dtype and lanes of `model`. */
struct ir_value ir_real(struct ir *ir, struct ir_value model, double value);
/* Whether any lane of a mask is true. */
struct ir_value ir_any(struct ir *ir, struct ir_value mask);
/* Unsigned. */
struct ir_value ir_minimum(struct ir *ir, struct ir_value a, struct ir_value b);
/* The high half of the product of two unsigned numbers of 64 bits. */
struct ir_value ir_multiply_high(struct ir *ir, struct ir_value a, struct ir_value b);
struct ir_value ir_swap_bytes(struct ir *ir, struct ir_value a);
/* Reverses the bits within each byte. */
struct ir_value ir_mirror_bytes(struct ir *ir, struct ir_value a);

struct ir_value ir_count_ones(struct ir *ir, struct ir_value bits);
struct ir_value ir_leading_zeros(struct ir *ir, struct ir_value bits);
struct ir_value ir_lowest_one(struct ir *ir, struct ir_value non_zero_bits);

/* Memory */

LLVMValueRef ir_offset(struct ir *ir, LLVMValueRef pointer, struct ir_value n_bytes);
LLVMValueRef ir_pointer_field(struct ir *ir, LLVMValueRef record, size_t offset);
struct ir_value ir_field(struct ir *ir, LLVMValueRef record, size_t offset, enum dtype dtype);

/* Bytes in the image. Tables of one name are shared. */
struct ir_array ir_table(struct ir *ir, const char *name, const void *bytes, size_t size);

/* `lanes` elements from number `index` on. No byte before or after them is touched. */
struct ir_value ir_load(struct ir *ir, struct ir_array array, struct ir_value index, int lanes);
void ir_store(struct ir *ir, struct ir_array array, struct ir_value index, struct ir_value value);

/* The same at a pointer that is a multiple of `alignment`. */
struct ir_value ir_load_aligned(struct ir *ir, LLVMValueRef pointer, enum dtype dtype, int lanes,
                                int alignment);
void ir_store_aligned(struct ir *ir, LLVMValueRef pointer, struct ir_value value, int alignment);

/* A store past the caches, of a power of two bytes. It must lie at a multiple of ir_stream_bytes().
 */
void ir_stream(struct ir *ir, struct ir_array array, struct ir_value index, struct ir_value value);
int ir_stream_bytes(const struct ir *ir, struct ir_value value);
struct ir_value ir_address(struct ir *ir, struct ir_array array, struct ir_value index);

/* A copy of a vector on the stack, whose lanes a loop can load. */
struct ir_array ir_spill(struct ir *ir, struct ir_value value);

/* The elements of a contiguous array at int32 `indices`. */
struct ir_value ir_gather(struct ir *ir, struct ir_array array, struct ir_value indices);

/* A hint, so the element need not exist. */
void ir_prefetch(struct ir *ir, struct ir_array array, struct ir_value index);

/* Variables, which have the type of their first value and end up in registers */

struct ir_variable {
    LLVMValueRef slot;
    struct ir_value model;
};

struct ir_variable ir_variable(struct ir *ir, const char *name, struct ir_value initial);
struct ir_value ir_get(struct ir *ir, struct ir_variable variable);
void ir_set(struct ir *ir, struct ir_variable variable, struct ir_value value);

/* Control, as begin and end pairs */

struct ir_branch {
    LLVMBasicBlockRef otherwise;
    LLVMBasicBlockRef done;
};

struct ir_branch ir_if(struct ir *ir, struct ir_value condition);
/* The same, but the code is laid out for a false condition. */
struct ir_branch ir_if_seldom(struct ir *ir, struct ir_value condition);
void ir_else(struct ir *ir, struct ir_branch *branch);
void ir_end_if(struct ir *ir, struct ir_branch *branch);

struct ir_loop {
    LLVMBasicBlockRef head;
    LLVMBasicBlockRef done;
    struct ir_value index; /* of ir_for() only, as are the rest */
    struct ir_value end;
    int step;
};

/* Repeats until an ir_while() inside it finds its condition false. */
struct ir_loop ir_loop(struct ir *ir, const char *name);
void ir_while(struct ir *ir, struct ir_loop *loop, struct ir_value condition);
void ir_end_loop(struct ir *ir, struct ir_loop *loop);

struct ir_loop ir_for(struct ir *ir, const char *name, struct ir_value begin, struct ir_value end,
                      int step);
void ir_end_for(struct ir *ir, struct ir_loop *loop);
