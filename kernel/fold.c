#include "kernel/fold.h"

const uint64_t fold_identities[N_FOLD_STATES][2] = {
    [STATE_INTEGER_PRODUCT] = { 1 },
    [STATE_FLOAT_PRODUCT] = { UINT64_C(0x3ff) << 52 },
    [STATE_MAXIMUM] = { (uint64_t)INT64_MIN },
    [STATE_PLACE] = { (uint64_t)INT64_MIN, UINT64_MAX },
};

static enum fold_state state_of(const struct node *nodes, const struct node *fold)
{
    bool is_float = dtype_is_float(fold->dtype);
    if (fold->detail == FOLD_PLACE)
        return STATE_PLACE;
    if (fold->detail == FOLD_MAXIMUM)
        return STATE_MAXIMUM;
    if (fold->detail == FOLD_PRODUCT)
        return is_float ? STATE_FLOAT_PRODUCT : STATE_INTEGER_PRODUCT;
    if (nodes[fold->args[0]].dtype == DTYPE_FLOAT64)
        return STATE_EXACT_SUM;
    return is_float ? STATE_FLOAT_SUM : STATE_INTEGER_SUM;
}

bool fold_layout_init(struct fold_layout *layout, const struct node *nodes, int n_nodes)
{
    layout->n_folds = layout->n_words = 0;
    for (int i = 0; i < n_nodes; i++) {
        if (!node_is_fold(&nodes[i]))
            continue;
        if (layout->n_folds == MAX_FOLDS)
            return false;
        enum fold_state kind = state_of(nodes, &nodes[i]);
        layout->slots[layout->n_folds++] = (struct fold_slot){ i, layout->n_words, kind };
        layout->n_words += fold_state_words(kind);
    }
    layout->capacity = FOLD_STATE_WORDS / (layout->n_words ?: 1) & -64;
    return true;
}

void fold_find_scopes(const struct node *nodes, int n_nodes, uint8_t *scopes)
{
    for (int i = 0; i < n_nodes; i++) {
        const struct node *node = &nodes[i];
        scopes[i] = node->op == NODE_LOAD || node->op == NODE_INDEX ? SCOPE_ELEMENT : SCOPE_ANY;
        for (int k = 0; k < node_n_args(node); k++)
            scopes[i] |= scopes[node->args[k]];
        if (node_is_fold(node))
            scopes[i] = scopes[i] & SCOPE_RESULT ? SCOPE_MIXED : SCOPE_RESULT;
    }
}
