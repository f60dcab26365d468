#include "ops/plan.h"

#include "base/fpu.h"
#include "ops/layout.h"
#include "ops/op.h"

#include <inttypes.h>

static bool lower_operator(struct builder *b, struct term *result, struct error *err)
{
    const struct record *record = b->request->record;
    if (!record->op)
        return fail(err, ERR_OPERATOR, "the record names no kernel that this version can run");
    if (!record_check_attrs(record, b->request->attrs, err))
        return false;

    struct term args[MAX_INPUTS];
    for (int i = 0; i < record->n_inputs; i++) {
        const struct input *input = &b->request->inputs[i];
        bool is_scalar = input->kind == INPUT_SCALAR;
        if (record->op->inputs[i] == (is_scalar ? 't' : 's'))
            return fail(err, ERR_ARGUMENT, "%s must be a %s", record->input_names[i],
                        is_scalar ? "tensor, not a scalar" : "scalar, not a tensor");
        if (is_scalar)
            args[i] = (struct term){ .kind = TERM_SCALAR, .scalar = input->scalar };
        else
            args[i] = (struct term){ .kind = TERM_INPUT, .dtype = input->view.dtype, .index = i };
    }
    return record->op->lower(b, record->op, args, result, err);
}

static bool end_in_bits(struct builder *b, struct term mask, struct error *err)
{
    const struct request *request = b->request;
    const struct view *out = &request->out;
    enum dtype dtype = out->dtype ? out->dtype : DTYPE_UINT8;
    int64_t n_bytes = div_ceil(b->n_wanted, 8);
    if (dtype != DTYPE_UINT8 && dtype != DTYPE_INT8)
        return fail(err, ERR_DTYPE, "the output is %s, but packed bits go into uint8 or int8",
                    dtypes[dtype].name);
    if (request->has_out && out->shape.rank > 1 && !view_is_contiguous(out))
        return fail(err, ERR_SHAPE, "an output of packed bits must have rank 1 or be contiguous");
    if (request->has_out && out->n_elems < n_bytes)
        return fail(err, ERR_SHAPE,
                    "%" PRId64 " bits need %" PRId64 " bytes, but the output has %" PRId64,
                    b->n_wanted, n_bytes, out->n_elems);

    b->plan->key.mask = mask.index;
    b->plan->key.operands[0].dtype = DTYPE_MASK;
    return view_init(&b->plan->result, dtype, 1, &n_bytes, NULL, err);
}

static bool end_in_values(struct builder *b, struct term value, struct error *err)
{
    const struct request *request = b->request;
    struct kernel_key *key = &b->plan->key;
    enum dtype dtype = request->out.dtype ? request->out.dtype : value.dtype;
    if (request->has_out && !shape_equal(&request->out.shape, &b->shape))
        return fail(err, ERR_SHAPE, "the result has shape %s, but the output has shape %s",
                    shape_text(&b->shape).chars, shape_text(&request->out.shape).chars);
    if (key->nodes[value.index].dtype == DTYPE_MASK)
        value.index = builder_unary(b, NODE_CAST, dtype, value.index);
    else if (dtype != value.dtype)
        return fail(err, ERR_DTYPE, "the result is %s, but the output is %s",
                    dtypes[value.dtype].name, dtypes[dtype].name);

    key->value = value.index;
    key->operands[0].dtype = dtype;
    return view_init(&b->plan->result, dtype, b->shape.rank, b->shape.extents, NULL, err);
}

static __attribute__((noinline)) bool build(struct plan *plan, const struct request *request,
                                            struct error *err)
{
    struct builder b;
    struct term result;
    builder_init(&b, request, plan);
    if (!lower_operator(&b, &result, err))
        return false;
    bool is_packed = plan->key.sink == SINK_BITS;
    if (!(is_packed ? end_in_bits(&b, result, err) : end_in_values(&b, result, err)))
        return false;
    if (request->has_out && !view_check_distinct(&request->out, err)) {
        error_prefix(err, "the output's ");
        return false;
    }

    plan->launch.n_elems = is_packed ? b.n_wanted : plan->result.n_elems;
    if (plan->launch.n_elems > 0)
        layout_plan(&b, request->has_out ? &request->out : &plan->result, plan->launch.n_elems);
    return true;
}

bool plan_make(struct plan *plan, const struct request *request, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    return build(plan, request, err) || request_fail(request, NULL, err);
}

void plan_addresses(const struct request *request, struct addresses *addresses)
{
    addresses->out = request->out.data;
    for (int i = 0; i < request->record->n_inputs; i++)
        addresses->inputs[i] =
            request->inputs[i].kind == INPUT_TENSOR ? request->inputs[i].view.data : NULL;
}
