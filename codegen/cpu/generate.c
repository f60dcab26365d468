#include "codegen/cpu/generate.h"

#include "base/cleanup.h"
#include "codegen/cpu/member.h"
#include "codegen/cpu/sinks.h"
#include "codegen/cpu/strip.h"

#include <stdlib.h>

/* What each entry of a sink's kernel does for one row. A fold goes through the rows itself. */
static row_writer *const row_writers[N_SINKS][N_ENTRIES] = {
    [SINK_STORE] = { [ENTRY_RUN] = store_row },
    [SINK_PACK] = { [ENTRY_RUN] = pack_row },
    [SINK_SCATTER] = { [ENTRY_RUN] = sequence_row, [ENTRY_COUNT] = count_row },
    [SINK_COMPRESS] = { [ENTRY_RUN] = sequence_row, [ENTRY_COUNT] = count_row },
    [SINK_REDUCE] = { [ENTRY_RUN] = count_row },
    [SINK_FOLD] = { [ENTRY_RUN] = fold_finish, [ENTRY_COUNT] = fold_box },
};

#define ARGUMENT(field) offsetof(struct kernel_args, field)

static struct ir_value argument(const struct frame *frame, size_t offset)
{
    return ir_field(frame->ir, frame->args, offset, DTYPE_INT64);
}

static struct operand_args load_operand(const struct frame *frame, int index, enum dtype dtype,
                                        enum layout layout, bool is_high_first)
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
        .is_high_first = is_high_first,
        .offset = argument(frame, at + ARGUMENT(operands[0].offset)),
        .row_stride = argument(frame, at + ARGUMENT(operands[0].row_stride)),
    };
}

/* Loads that an entry does not use are removed later. */
static void load_frame(struct frame *frame)
{
    struct operand_args *operands = frame->operands;
    struct ir *ir = frame->ir;
    const struct kernel_key *key = frame->key;
    LLVMValueRef scalars = ir_pointer_field(ir, frame->args, ARGUMENT(scalars));
    for (int i = 0; i < key->n_nodes; i++) {
        const struct node *node = &key->nodes[i];
        if (node->op == NODE_SCALAR)
            frame->numbers[i] = ir_field(ir, scalars, node->detail * sizeof(uint64_t), node->dtype);
        else if (node->op == NODE_LOAD)
            operands[node->detail] =
                load_operand(frame, node->detail, node->dtype, node->form, node->is_high_first);
        else if (node->op == NODE_MEMBER)
            frame->sets[i] = load_set(frame, node);
        else if (node->op == NODE_BETWEEN)
            frame->ranges[i] = element_prepare_range(ir, frame->numbers[node->args[1]],
                                                     frame->numbers[node->args[2]]);
    }
    for (int i = 0; i < key->n_outputs; i++)
        operands[i] = load_operand(frame, i, key_output_dtype(key, &key->outputs[i]),
                                   key->outputs[i].layout, key->packs_high_first);
    frame->sequence = (struct ir_array){ ir_pointer_field(ir, frame->args, ARGUMENT(sequence)),
                                         key_output_dtype(key, key->outputs) };
    frame->scratch.array =
        (struct ir_array){ ir_pointer_field(ir, frame->args, ARGUMENT(scratch)), DTYPE_UINT8 };
    frame->n_cols = key->n_cols ? ir_index(ir, key->n_cols) : FRAME_ARGUMENT(frame, n_cols);
    frame->first_index = FRAME_ARGUMENT(frame, first_index);
    frame->limit = FRAME_ARGUMENT(frame, limit);
    frame->in_place = FRAME_ARGUMENT(frame, in_place);
    frame->may_repeat = FRAME_ARGUMENT(frame, may_repeat);
    frame->distance = FRAME_ARGUMENT(frame, distance);
    if (sink_folds(key_sink(key)))
        frame->n_ahead = FRAME_ARGUMENT(frame, fold.n_ahead);
    frame->position = ir_variable(ir, "position", FRAME_ARGUMENT(frame, position));
    frame->empty_strips = ir_variable(ir, "empty_strips", ir_index(ir, -1));
}

static void generate_entry(struct ir *ir, const struct kernel_key *key, enum entry entry,
                           const char *tune_cpu)
{
    row_writer *write_row = row_writers[key->outputs[0].sink][entry];
    struct frame frame = { ir, key, .only_counts = write_row == count_row };
    frame.args = ir_begin_function(ir, entry_name(entry));
    ir_add_attribute(ir, "tune-cpu", tune_cpu);
    /* Without these, LLVM splits 512-bit vectors in two for most CPUs that have them. */
    ir_add_attribute(ir, "prefer-vector-width", "512");
    ir_add_attribute(ir, "min-legal-vector-width", "512");
    load_frame(&frame);

    struct ir_loop rows = { .index = ir_index(ir, 0) };
    bool folds = sink_folds(key_sink(key)), has_rows = key->has_rows && !folds;
    if (has_rows)
        rows = ir_for(ir, "rows", rows.index, FRAME_ARGUMENT(&frame, n_rows), 1);
    if (!folds)
        frame_seek_row(&frame, rows.index);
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
