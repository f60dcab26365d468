#include "kernel/grid.h"

#include "base/cleanup.h"

const char *const grid_entry_names[N_GRID_ENTRIES] = { "run",     "count",   "move",   "insert0",
                                                       "insert1", "insert2", "insert3" };

/* Granlund and Montgomery's method. The factor has a 65th bit, for which n is added. */
struct divisor divisor_of(int64_t value)
{
    uint64_t d = (uint64_t)value;
    if ((d & (d - 1)) == 0)
        return (struct divisor){ d, 0 };
    uint64_t excess = (UINT64_C(1) << (64 - __builtin_clzll(d - 1))) - d;
    return (struct divisor){ d, (uint64_t)(((unsigned __int128)excess << 64) / d) + 1 };
}

static int reserve(struct grid_layout *layout, size_t n_bytes)
{
    layout->size += (int)n_bytes;
    return layout->size - (int)n_bytes;
}

void grid_layout_init(struct grid_layout *layout, const struct kernel_key *key)
{
    const struct key_grid *grid = &key->grid;
    int n_operands = key->n_outputs, n_scalars = 0;
    size_t set_bytes[MAX_SETS] = { 0 };
    for (const struct node *node = key->nodes; node < key->nodes + key->n_nodes; node++) {
        n_operands += node->op == NODE_LOAD;
        if (node->op == NODE_SCALAR)
            n_scalars = (int)max_i64(n_scalars, node->detail + 1);
        if (node->op == NODE_MEMBER)
            set_bytes[node->detail] =
                node->form == SET_TABLE ? sizeof(struct grid_table) : sizeof(struct grid_list);
    }
    layout->size = offsetof(struct grid_args, words);
    layout->extents = reserve(layout, grid->rank * sizeof(struct divisor));
    layout->coordinates = reserve(layout, grid->n_coordinates * sizeof(struct divisor));
    layout->operand_bytes =
        (int)((1 + grid->rank) * sizeof(int64_t) + grid->has_blocks * sizeof(struct grid_blocks));
    layout->operands = reserve(layout, (size_t)n_operands * layout->operand_bytes);
    layout->scalars = reserve(layout, n_scalars * sizeof(uint64_t));
    for (int i = 0; i < MAX_SETS; i++)
        layout->sets[i] = reserve(layout, set_bytes[i]);
}

static bool are_lanes(int lanes)
{
    return lanes <= MAX_GRID_LANES && __builtin_popcount(lanes) == 1;
}

/* Each set has one node, and the members of a table promote as the planner would have them. */
static bool sets_are_valid(const struct kernel_key *key)
{
    int n_nodes[MAX_SETS] = { 0 };
    for (const struct node *node = key->nodes; node < key->nodes + key->n_nodes; node++) {
        if (node->op != NODE_MEMBER)
            continue;
        struct key_members members = key->grid.members[node->detail];
        if (n_nodes[node->detail]++ || node->form == SET_BUCKETS)
            return false;
        if (node->form == SET_TABLE &&
            !(dtype_is_valid(members.dtype) && dtype_is_valid(members.common) &&
              (dtype_is_float(members.common) ||
               !(dtype_is_float(members.dtype) ||
                 dtype_is_float(key->nodes[node->args[0]].dtype)))))
            return false;
    }
    return true;
}

/* A thread packs whole bytes, unless rows may start inside one. Then it has one bit. */
static bool lanes_suit_sink(const struct kernel_key *key)
{
    const struct key_output *output = &key->outputs[0];
    if (key_sink(key)->result == RESULT_BITS)
        return output->layout == LAYOUT_STRIDED ? key->grid.lanes == 1 : key->grid.lanes >= 8;
    return !key->grid.n_coordinates || (key_sink(key)->sequence == SEQUENCE_WRITTEN &&
                                        key_output_dtype(key, output) == DTYPE_INT64);
}

bool grid_is_valid(const struct kernel_key *key)
{
    const struct key_grid *grid = &key->grid;
    struct grid_layout layout;
    grid_layout_init(&layout, key);
    return are_lanes(grid->lanes) && are_lanes(grid->count_lanes) && grid->rank <= MAX_RANK &&
           grid->n_inner >= 1 && grid->n_inner <= grid->rank && grid->n_coordinates <= MAX_RANK &&
           (grid->is_unaligned | grid->has_blocks | grid->has_mover) <= 1 &&
           grid->sequence_layout <= LAYOUT_STRIDED && grid->sequence_layout != LAYOUT_BROADCAST &&
           !key->n_cols && !key->has_rows && !key->keeps_mask && layout.size <= MAX_GRID_BYTES &&
           sets_are_valid(key) && lanes_suit_sink(key);
}
