#include "codegen/generate.h"

#include "codegen/block.h"

const char *const entry_names[N_ENTRIES] = { [ENTRY_WRITE] = "write", [ENTRY_COUNT] = "count" };

enum { NARROW_LANES = 8 };

#define ARGUMENT(field) offsetof(struct kernel_args, field)

struct operand_args {
    struct ir_array array;
    struct ir_value offset;
    struct ir_value row_stride;
};

static struct operand_args load_operand(struct ir *ir, LLVMValueRef args, int index,
                                        struct key_operand operand)
{
    size_t at = index * sizeof(struct kernel_operand);
    struct operand_args loaded = {
        .array = { .dtype = operand.dtype == DTYPE_MASK ? DTYPE_UINT8 : operand.dtype,
                   .layout = operand.layout },
    };
    loaded.array.base = ir_pointer_field(ir, args, at + ARGUMENT(operands[0].data));
    loaded.array.stride = ir_field(ir, args, at + ARGUMENT(operands[0].col_stride), DTYPE_INT64);
    loaded.offset = ir_field(ir, args, at + ARGUMENT(operands[0].offset), DTYPE_INT64);
    loaded.row_stride = ir_field(ir, args, at + ARGUMENT(operands[0].row_stride), DTYPE_INT64);
    return loaded;
}

/* Loads that an entry does not use are removed later. */
static void load_frame(struct frame *frame, LLVMValueRef args)
{
    struct ir *ir = frame->ir;
    const struct kernel_key *key = frame->key;
    LLVMValueRef scalars = ir_pointer_field(ir, args, ARGUMENT(scalars));
    for (int i = 0; i < key->n_nodes; i++)
        if (key->nodes[i].op == NODE_SCALAR)
            frame->scalars[i] =
                ir_field(ir, scalars, key->nodes[i].detail * sizeof(uint64_t), key->nodes[i].dtype);

    frame->stream = (struct ir_array){ .base = ir_pointer_field(ir, args, ARGUMENT(stream)),
                                       .dtype = key->operands[0].dtype };
    frame->limit = ir_field(ir, args, ARGUMENT(limit), DTYPE_INT64);
    frame->in_place = ir_field(ir, args, ARGUMENT(in_place), DTYPE_INT64);
    frame->position =
        ir_variable(ir, "position", ir_field(ir, args, ARGUMENT(position), DTYPE_INT64));
}

static void seek_row(struct frame *frame, const struct operand_args *operands, struct ir_value row)
{
    struct ir *ir = frame->ir;
    for (int i = 0; i < frame->key->n_operands; i++) {
        struct ir_value offset = ir_binary(ir, LLVMAdd, operands[i].offset,
                                           ir_binary(ir, LLVMMul, row, operands[i].row_stride));
        frame->rows[i] = operands[i].array;
        if (frame->key->operands[i].dtype == DTYPE_MASK)
            frame->first_bits[i] = offset;
        else
            frame->rows[i].base = ir_offset(ir, operands[i].array.base, offset);
    }
}

static void count_block(struct block *block)
{
    const struct frame *frame = block->frame;
    struct ir *ir = frame->ir;
    struct ir_value bits = ir_mask_to_bits(ir, block_value(block, frame->key->mask));
    ir_set(ir, frame->position,
           ir_binary(ir, LLVMAdd, ir_get(ir, frame->position), ir_count_ones(ir, bits)));
}

static void write_block(struct block *block)
{
    const struct frame *frame = block->frame;
    switch ((enum sink)frame->key->sink) {
    case SINK_STORE:
        ir_store(frame->ir, frame->rows[0], block->col, block_value(block, frame->key->value));
        break;
    case SINK_BITS:
        write_bits(block, block_value(block, frame->key->mask));
        break;
    case SINK_SCATTER:
        write_scatter(block);
        break;
    case N_SINKS:
        abort();
    }
}

/* As many lanes as a register has bytes, so that even a mask of bytes fills one. A strided operand
 * moves lane by lane, and more lanes would only make its code longer. */
static int widest_lanes(const struct frame *frame)
{
    for (int i = 0; i < frame->key->n_operands; i++)
        if (frame->key->operands[i].layout == LAYOUT_STRIDED)
            return NARROW_LANES;
    return isas[frame->ir->isa].vector_bytes;
}

/* Wide blocks, then narrow ones, then single elements: no access strays past the row's end. */
static void sweep_row(const struct frame *frame, enum entry entry, struct ir_value n_cols)
{
    struct ir *ir = frame->ir;
    struct ir_value begin = ir_index(ir, 0);
    for (int lanes = widest_lanes(frame); lanes;
         lanes = lanes > NARROW_LANES ? NARROW_LANES : lanes / 8) {
        struct ir_value end = ir_with(ir, LLVMAnd, n_cols, -lanes);
        if (end.ref == begin.ref) /* baked, and nothing is left for this width */
            continue;
        struct ir_loop cols = ir_for(ir, "cols", begin, end, lanes);
        struct block block = { .frame = frame, .col = cols.index, .lanes = lanes };
        if (entry == ENTRY_COUNT)
            count_block(&block);
        else
            write_block(&block);
        ir_end_for(ir, &cols);
        begin = end;
    }
}

static void generate_entry(struct ir *ir, const struct kernel_key *key, enum entry entry,
                           const char *tune_cpu)
{
    LLVMValueRef args = ir_begin_function(ir, entry_names[entry], tune_cpu);
    struct frame frame = { .ir = ir, .key = key };
    load_frame(&frame, args);
    struct operand_args operands[MAX_OPERANDS] = { 0 };
    for (int i = 0; i < key->n_operands; i++)
        operands[i] = load_operand(ir, args, i, key->operands[i]);
    struct ir_value n_cols =
        key->n_cols ? ir_index(ir, key->n_cols) : ir_field(ir, args, ARGUMENT(n_cols), DTYPE_INT64);

    struct ir_loop rows = { .index = ir_index(ir, 0) };
    bool has_rows = key->has_rows;
    if (has_rows)
        rows = ir_for(ir, "rows", rows.index, ir_field(ir, args, ARGUMENT(n_rows), DTYPE_INT64), 1);
    seek_row(&frame, operands, rows.index);
    sweep_row(&frame, entry, n_cols);
    if (has_rows)
        ir_end_for(ir, &rows);
    ir_return(ir, ir_get(ir, frame.position));
}

void generate_kernel(struct ir *ir, const struct kernel_key *key, const char *tune_cpu)
{
    generate_entry(ir, key, ENTRY_WRITE, tune_cpu);
    if (sink_has_stream(key->sink))
        generate_entry(ir, key, ENTRY_COUNT, tune_cpu);
}
