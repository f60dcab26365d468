#include "ops/builder.h"

#include <assert.h>

void builder_init(struct builder *b, const struct request *request, struct plan *plan)
{
    b->request = request;
    b->plan = plan;
    b->shape.rank = 0;
    b->n_scalars = 0;
    b->n_wanted = -1;
    memset(&plan->key, 0, offsetof(struct kernel_key, nodes));
    plan->key.n_operands = 1;
    plan->launch.operands[0].input = NO_INPUT;
}

bool builder_admit(struct builder *b, struct dtype_row row, struct error *err)
{
    b->plan->row = record_admit(b->request->record, row, err);
    return b->plan->row >= 0;
}

int builder_add(struct builder *b, struct key_node node)
{
    struct kernel_key *key = &b->plan->key;
    assert(key->n_nodes < MAX_NODES);
    key->nodes[key->n_nodes] = node;
    return key->n_nodes++;
}

int builder_unary(struct builder *b, enum node_op op, enum dtype dtype, int arg)
{
    return builder_add(b, (struct key_node){ .op = op, .dtype = dtype, .args = { arg } });
}

int builder_scalar(struct builder *b, enum dtype dtype, uint64_t bits)
{
    assert(b->n_scalars < MAX_SCALARS);
    int index = b->n_scalars++;
    b->plan->launch.scalars[index] = bits;
    return builder_add(b, (struct key_node){ .op = NODE_SCALAR, .dtype = dtype, .detail = index });
}

bool builder_load(struct builder *b, struct term *term, struct error *err)
{
    const struct view *view = builder_view(b, *term);
    if (!shape_broadcast(&b->shape, &view->shape))
        return fail(err, ERR_SHAPE, "%s has shape %s, which does not broadcast with %s",
                    b->request->record->input_names[term->index], shape_text(&view->shape).chars,
                    shape_text(&b->shape).chars);

    struct kernel_key *key = &b->plan->key;
    assert(key->n_operands < MAX_OPERANDS);
    int operand = key->n_operands++;
    key->operands[operand].dtype = view->dtype;
    b->plan->launch.operands[operand].input = term->index;
    term->kind = TERM_NODE;
    term->index = builder_add(
        b, (struct key_node){ .op = NODE_LOAD, .dtype = view->dtype, .detail = operand });
    return true;
}

int builder_mask(struct builder *b, struct term term)
{
    if (b->plan->key.nodes[term.index].dtype == DTYPE_MASK)
        return term.index;
    return builder_unary(b, NODE_TRUTH, DTYPE_MASK, term.index);
}
