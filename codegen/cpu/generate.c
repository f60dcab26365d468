#include "codegen/cpu/generate.h"

#include "base/cleanup.h"
#include "codegen/cpu/member.h"
#include "codegen/cpu/sinks.h"
#include "codegen/cpu/strip.h"

#include <stdlib.h>

/* What each entry of a sink's kernel does for one row. */
static row_writer *const row_writers[N_SINKS][N_ENTRIES] = {
    [SINK_STORE] = { [ENTRY_RUN] = store_row },
    [SINK_PACK] = { [ENTRY_RUN] = pack_row },
    [SINK_SCATTER] = { [ENTRY_RUN] = sequence_row, [ENTRY_COUNT] = count_row },
    [SINK_COMPRESS] = { [ENTRY_RUN] = sequence_row, [ENTRY_COUNT] = count_row },
    [SINK_REDUCE] = { [ENTRY_RUN] = count_row },
};

#define ARGUMENT(field) offsetof(struct kernel_args, field)

struct operand_args {
    struct ir_array array;
    bool is_packed;
    struct ir_value offset;
    struct ir_value row_stride;
};

static struct ir_value argument(const struct frame *frame, size_t offset)
{
    return ir_field(frame->ir, frame->args, offset, DTYPE_INT64);
}

static struct operand_args load_operand(const struct frame *frame, int index, enum dtype dtype,
                                        enum layout layout)
{
    size_t at = index * sizeof(struct kernel_operand);
    bool is_packed = dtype == DTYPE_MASK;
    return (struct operand_args){
        .array = { .base =
                       ir_pointer_field(frame->ir, frame->args, at + ARGUMENT(operands[0].data)),
                   .dtype = is_packed ? DTYPE_UINT8 : dtype,
                   .layout = is_packed ? LAYOUT_CONTIGUOUS : layout,
                   .stride = argument(frame, at + ARGUMENT(operands[0].col_stride)) },
        .is_packed = is_packed,
        .offset = argument(frame, at + ARGUMENT(operands[0].offset)),
        .row_stride = argument(frame, at + ARGUMENT(operands[0].row_stride)),
    };
}

/* Loads that an entry does not use are removed later. */
static void load_frame(struct frame *frame, struct operand_args *operands)
{
    struct ir *ir = frame->ir;
    const struct kernel_key *key = frame->key;
    LLVMValueRef scalars = ir_pointer_field(ir, frame->args, ARGUMENT(scalars));
    for (int i = 0; i < key->n_nodes; i++) {
        const struct node *node = &key->nodes[i];
        if (node->op == NODE_SCALAR)
            frame->numbers[i] = ir_field(ir, scalars, node->detail * sizeof(uint64_t), node->dtype);
        else if (node->op == NODE_LOAD)
            operands[node->detail] = load_operand(frame, node->detail, node->dtype, node->form);
        else if (node->op == NODE_MEMBER)
            frame->sets[i] = load_set(frame, node);
        else if (node->op == NODE_BETWEEN)
            frame->ranges[i] = element_prepare_range(ir, frame->numbers[node->args[1]],
                                                     frame->numbers[node->args[2]]);
    }
    for (int i = 0; i < key->n_outputs; i++)
        operands[i] =
            load_operand(frame, i, key_output_dtype(key, &key->outputs[i]), key->outputs[i].layout);
    frame->sequence = (struct ir_array){ ir_pointer_field(ir, frame->args, ARGUMENT(sequence)),
                                         key_output_dtype(key, key->outputs) };
    frame->scratch.array =
        (struct ir_array){ ir_pointer_field(ir, frame->args, ARGUMENT(scratch)), DTYPE_UINT8 };
    frame->n_cols = key->n_cols ? ir_index(ir, key->n_cols) : argument(frame, ARGUMENT(n_cols));
    frame->first_index = argument(frame, ARGUMENT(first_index));
    frame->limit = argument(frame, ARGUMENT(limit));
    frame->in_place = argument(frame, ARGUMENT(in_place));
    frame->may_repeat = argument(frame, ARGUMENT(may_repeat));
    frame->is_large = argument(frame, ARGUMENT(is_large));
    frame->position = ir_variable(ir, "position", argument(frame, ARGUMENT(position)));
    frame->empty_strips = ir_variable(ir, "empty_strips", ir_index(ir, -1));
}

static struct row_start locate_row(struct ir *ir, const struct operand_args *operand,
                                   struct ir_value row)
{
    struct ir_value offset =
        ir_binary(ir, LLVMAdd, operand->offset, ir_binary(ir, LLVMMul, row, operand->row_stride));
    struct row_start located = { operand->array, offset };
    if (!operand->is_packed)
        located.array.base = ir_offset(ir, operand->array.base, offset);
    return located;
}

static void seek_row(struct frame *frame, const struct operand_args *operands, struct ir_value row)
{
    struct ir *ir = frame->ir;
    frame->first_index =
        ir_binary(ir, LLVMAdd, frame->first_index, ir_binary(ir, LLVMMul, row, frame->n_cols));
    frame->scratch.first_bit = frame->first_index;
    for (int i = 0; i < frame->key->n_outputs; i++)
        frame->rows[i] = locate_row(ir, &operands[i], row);
    for (int i = 0; i < frame->key->n_nodes; i++) {
        const struct node *node = &frame->key->nodes[i];
        if (node->op != NODE_LOAD)
            continue;
        frame->rows[node->detail] = locate_row(ir, &operands[node->detail], row);
        /* LLVM could not hoist this load past the stores, though no input overlaps them. */
        if (node->form == LAYOUT_BROADCAST) {
            struct strip first = { .frame = frame, .col = ir_index(ir, 0), .lanes = 1 };
            frame->numbers[i] = ir_lane(ir, strip_value(&first, i), first.col);
        }
    }
}

static void generate_entry(struct ir *ir, const struct kernel_key *key, enum entry entry,
                           const char *tune_cpu)
{
    row_writer *write_row = row_writers[key->outputs[0].sink][entry];
    struct frame frame = { ir, key, .only_counts = write_row == count_row };
    struct operand_args operands[MAX_OPERANDS] = { 0 };
    frame.args = ir_begin_function(ir, entry_name(entry));
    ir_add_attribute(ir, "tune-cpu", tune_cpu);
    /* Without these, LLVM splits 512-bit vectors in two for most CPUs that have them. */
    ir_add_attribute(ir, "prefer-vector-width", "512");
    ir_add_attribute(ir, "min-legal-vector-width", "512");
    load_frame(&frame, operands);

    struct ir_loop rows = { .index = ir_index(ir, 0) };
    bool has_rows = key->has_rows;
    if (has_rows)
        rows = ir_for(ir, "rows", rows.index, argument(&frame, ARGUMENT(n_rows)), 1);
    seek_row(&frame, operands, rows.index);
    write_row(&frame);
    if (has_rows)
        ir_end_for(ir, &rows);
    ir_return(ir, ir_get(ir, frame.position));

    for (int i = 0; i < MAX_NODES; i++)
        free(frame.sets[i]);
}

void generate_kernel(struct ir *ir, const struct kernel_key *key, const char *tune_cpu)
{
    for (int entry = 0; entry < key_sink(key)->n_passes; entry++)
        generate_entry(ir, key, entry, tune_cpu);
}
