#include "ops/plan/builder.h"

void builder_init(struct builder *b, const struct request *request, struct plan *plan)
{
    b->request = request;
    b->plan = plan;
    b->shape.rank = 0;
    b->n_scalars = 0;
    b->is_full = b->has_packed_input = b->has_stated_format = false;
    plan->row = -1;
    b->n_wanted = -1;
    memset(b->loads, 0, sizeof b->loads);
    memset(&plan->key, 0, offsetof(struct kernel_key, nodes));

    struct launch *launch = &plan->launch;
    launch->n_operands = 1;
    launch->n_sets = launch->repeats.n_repeats = 0;
    launch->writes_indices = false;
    launch->operands[0].input = NO_INPUT;
}

bool builder_admit(struct builder *b, enum dtype first, enum dtype second, enum dtype third,
                   enum dtype output, struct error *err)
{
    const struct record *record = b->request->record;
    b->promoted.inputs[0] = first;
    b->promoted.inputs[1] = second;
    b->promoted.inputs[2] = third;
    b->promoted.output = output;
    if (!record->promotes)
        return true;
    b->plan->row = record_admit(record, &b->promoted, err);
    return b->plan->row >= 0;
}

int builder_add(struct builder *b, struct key_node node)
{
    struct kernel_key *key = &b->plan->key;
    if (key->n_nodes == MAX_NODES) {
        b->is_full = true;
        return 0;
    }
    /* As one word, which is how it is hashed. */
    uint64_t word = node.op | node.dtype << 8 | node.detail << 16 | (uint64_t)node.form << 24 |
                    (uint64_t)node.args[0] << 32 | (uint64_t)node.args[1] << 40 |
                    (uint64_t)node.args[2] << 48;
    memcpy(&key->nodes[key->n_nodes], &word, sizeof word);
    return key->n_nodes++;
}

int builder_unary(struct builder *b, enum node_op op, enum dtype dtype, int arg)
{
    return builder_add(b, (struct key_node){ .op = op, .dtype = dtype, .args = { arg } });
}

int builder_binary(struct builder *b, enum node_op op, int left, int right)
{
    return builder_add(b,
                       (struct key_node){ .op = op, .dtype = DTYPE_MASK, .args = { left, right } });
}

int builder_not_if(struct builder *b, bool negate, int mask)
{
    const struct key_node *node = &b->plan->key.nodes[mask];
    if (!negate)
        return mask;
    return node->op == NODE_NOT ? node->args[0] : builder_unary(b, NODE_NOT, DTYPE_MASK, mask);
}

int builder_scalar(struct builder *b, enum dtype dtype, uint64_t bits)
{
    if (b->n_scalars == MAX_SCALARS) {
        b->is_full = true;
        return 0;
    }
    int index = b->n_scalars++;
    b->plan->launch.scalars[index] = bits;
    return builder_add(b, (struct key_node){ .op = NODE_SCALAR, .dtype = dtype, .detail = index });
}

int builder_constant_mask(struct builder *b, bool value)
{
    return builder_unary(b, NODE_TRUTH, DTYPE_MASK, builder_scalar(b, DTYPE_BOOL, value));
}

/* Adding moves `low` to the least signed value, and one comparison then finds the range's end. Only
 * the range of all values has no such end: it is the complement of the empty one. */
int builder_range(struct builder *b, int node, wide_int low, wide_int high)
{
    enum dtype dtype = b->plan->key.nodes[node].dtype;
    bool is_all = low <= integer_min(dtype) && high >= integer_max(dtype);
    uint64_t least = UINT64_C(1) << (8 * dtype_size(dtype) - 1);
    uint64_t n_values = is_all || low > high ? 0 : (uint64_t)(high - low + 1);
    int shift = builder_scalar(b, dtype, least - (uint64_t)low);
    int end = builder_scalar(b, dtype, least + n_values);
    int mask = builder_add(
        b,
        (struct key_node){ .op = NODE_WITHIN, .dtype = DTYPE_MASK, .args = { node, shift, end } });
    return builder_not_if(b, is_all, mask);
}

int builder_operand(struct builder *b, int input, enum dtype dtype)
{
    struct launch *launch = &b->plan->launch;
    if (launch->n_operands == MAX_OPERANDS) {
        b->is_full = true;
        return 0;
    }
    int index = launch->n_operands++;
    launch->operands[index].input = input;
    launch->operands[index].dtype = dtype;
    launch->operands[index].node =
        builder_add(b, (struct key_node){ .op = NODE_LOAD, .dtype = dtype, .detail = index });
    return launch->operands[index].node;
}

bool builder_broadcast(struct builder *b, int input, const struct shape *shape, struct error *err)
{
    if (b->request->record->pattern != PATTERN_BROADCAST && !shape_is_scalar(shape) &&
        !shape_is_scalar(&b->shape) && !shape_equal(shape, &b->shape))
        return fail(
            err, ERR_SHAPE,
            "%s has shape %s, not %s, and only the op_pattern 'broadcast' lets shapes differ",
            b->request->record->input_names[input], shape_text(shape).chars,
            shape_text(&b->shape).chars);
    return shape_broadcast(&b->shape, shape) ||
           fail(err, ERR_SHAPE, "%s has shape %s, which does not broadcast with %s",
                b->request->record->input_names[input], shape_text(shape).chars,
                shape_text(&b->shape).chars);
}

bool builder_load(struct builder *b, struct term *term, struct error *err)
{
    if (term->kind == TERM_SCALAR) {
        struct promotion own = promote_alone(b->request->rules, term->scalar);
        term_set_node(term, builder_scalar(b, own.dtype, promotion_bits(&own)), own.dtype, true);
    } else if (term->kind == TERM_INPUT) {
        uint8_t *load = &b->loads[term->index];
        if (!*load && !builder_broadcast(b, term->index, &builder_view(b, term)->shape, err))
            return false;
        if (!*load)
            *load = 1 + builder_operand(b, term->index, term->dtype);
        term->kind = TERM_NODE;
        term->index = *load - 1;
    }
    return true;
}

static bool is_mask(const struct builder *b, const struct term *term)
{
    return b->plan->key.nodes[term->index].dtype == DTYPE_MASK;
}

int builder_mask(struct builder *b, const struct term *term)
{
    int node = term->index;
    if (is_mask(b, term))
        return node;
    if (dtype_is_float(term->dtype))
        node = builder_unary(b, NODE_MAGNITUDE, dtype_integer(dtype_size(term->dtype), true), node);
    return builder_unary(b, NODE_TRUTH, DTYPE_MASK, node);
}

int builder_number(struct builder *b, const struct term *term, enum dtype dtype)
{
    if (term->dtype == DTYPE_BOOL)
        return builder_unary(b, NODE_CAST, dtype, builder_mask(b, term));
    return term->dtype == dtype ? term->index : builder_unary(b, NODE_CAST, dtype, term->index);
}

int builder_cast(struct builder *b, const struct term *term, enum dtype dtype)
{
    return term->dtype == dtype && !is_mask(b, term) ? term->index : builder_number(b, term, dtype);
}

bool builder_load_mask(struct builder *b, struct term *term, int *mask, struct error *err)
{
    if (!builder_load(b, term, err))
        return false;
    if (term->dtype != DTYPE_BOOL && term->dtype != DTYPE_UINT8)
        return fail(err, ERR_DTYPE, "a mask is bool or uint8, not %s", dtypes[term->dtype].name);
    *mask = builder_mask(b, term);
    return true;
}
