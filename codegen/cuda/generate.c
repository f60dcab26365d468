#include "codegen/cuda/generate.h"

#include "base/cleanup.h"
#include "codegen/cuda/member.h"
#include "codegen/cuda/move.h"
#include "codegen/cuda/sinks.h"

static entry_writer *const entry_writers[N_SINKS][N_ENTRIES] = {
    [SINK_STORE] = { [GRID_RUN] = store_strips },
    [SINK_PACK] = { [GRID_RUN] = pack_strips },
    [SINK_SCATTER] = { [GRID_RUN] = scatter_tiles, [GRID_COUNT] = count_tiles },
    [SINK_COMPRESS] = { [GRID_RUN] = compress_tiles, [GRID_COUNT] = count_tiles },
    [SINK_REDUCE] = { [GRID_RUN] = write_total, [GRID_COUNT] = count_tiles },
    [SINK_FOLD] = { [GRID_RUN] = merge_parts, [GRID_COUNT] = fold_parts },
};

void generate_grid(struct ir *ir, const struct kernel_key *key)
{
    ir->max_lanes = (int)max_i64(key->grid.lanes, key->grid.count_lanes);
    struct frame frame = { ir, key };
    grid_layout_init(&frame.layout, key);
    for (int entry = 0; entry < N_ENTRIES; entry++) {
        entry_writer *write = entry_writers[key->outputs[0].sink][entry];
        if (!write)
            continue;
        frame.args = gpu_begin_entry(ir, entry, frame.layout.size);
        write(&frame);
        gpu_end_entry(ir);
    }
    if (key->grid.has_mover)
        move_write_entry(ir);
    for (const struct node *node = key->nodes; node < key->nodes + key->n_nodes; node++)
        if (node->op == NODE_MEMBER && node->form == SET_TABLE)
            member_write_inserter(ir, key, node);
}
