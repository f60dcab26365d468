/* A request's record, plan, IR and assembly. */
#include "daemon/methods/methods.h"

#include "daemon/methods/served_request.h"
#include "ops/record/parse.h"

#include <inttypes.h>
#include <stdio.h>

struct explanation {
    struct call *call;
    struct served_request served;
    struct compile_task task;
};

static void explanation_free(struct explanation *explanation)
{
    served_request_fini(&explanation->served);
    free(explanation);
}

/* A launch lists axes innermost first, and people the other way. */
static void put_axes(struct text *reply, const char *key, int rank, const int64_t *values)
{
    json_begin(reply, key, '[');
    while (rank--)
        json_put_int(reply, NULL, values[rank]);
    json_end(reply, ']');
}

static void put_operands(struct text *reply, const struct record *record,
                         const struct launch *launch, int n_operands)
{
    json_begin(reply, "operands", '[');
    for (int i = !sink_is_elementwise(launch->sink); i < n_operands; i++) {
        const struct launch_operand *operand = &launch->operands[i];
        json_begin(reply, NULL, '{');
        json_put_string(reply, "name",
                        i ? record->input_names[operand->input] : record->output_name);
        json_put_string(reply, "dtype",
                        operand->dtype == DTYPE_MASK ? "bits" : dtypes[operand->dtype].name);
        put_axes(reply, "strides", launch->rank, operand->strides);
        json_end(reply, '}');
    }
    json_end(reply, ']');
}

static void put_scalars(struct text *reply, const struct plan *plan)
{
    json_begin(reply, "scalars", '[');
    for (int i = 0; i < plan->key.n_nodes; i++) {
        const struct key_node *node = &plan->key.nodes[i];
        if (node->op != NODE_SCALAR)
            continue;
        uint64_t bits = plan->launch.scalars[node->detail];
        struct scalar value = dtype_is_float(node->dtype)
                                  ? scalar_real(float_decode(node->dtype, bits))
                                  : scalar_integer(integer_wrap(node->dtype, bits));
        json_put_string(reply, NULL, scalar_text(value).chars);
    }
    json_end(reply, ']');
}

/* A scalar can stand in a cell whose dtype we do not know. */
static const char *dtype_name(int dtype)
{
    return dtype_is_valid(dtype) ? dtypes[dtype].name : "other";
}

static void put_plan(struct text *reply, const struct record *record, const struct plan *plan)
{
    const struct dtype_row *row = plan->row < 0 ? NULL : &record->rows[plan->row];
    json_begin(reply, "plan", '{');
    json_begin(reply, "row", '[');
    for (int i = 0; row && i <= record->n_inputs; i++)
        json_put_string(reply, NULL,
                        dtype_name(i < record->n_inputs ? row->inputs[i] : row->output));
    json_end(reply, ']');
    json_put_string(reply, "dtype", dtypes[plan->result.dtype].name);
    struct shape shape = plan->result.shape;
    if (plan_selects(plan))
        shape.extents[0] = -1;
    json_put_ints(reply, "shape", shape.rank, shape.extents);
    json_put_string(reply, "format", formats[plan->result.format].name);
    json_put_int(reply, "elements", plan->launch.n_elems);

    bool has_kernel = plan->launch.n_elems > 0;
    put_axes(reply, "extents", has_kernel ? plan->launch.rank : 0, plan->launch.extents);
    put_operands(reply, record, &plan->launch, has_kernel ? plan->launch.n_operands : 0);
    put_scalars(reply, plan);
    if (has_kernel) {
        AUTO_TEXT struct text description = { 0 };
        key_describe(&plan->key, &description);
        json_put_string(reply, "kernel", text_string(&description));
        reply->failed |= description.failed;
    }
    put_target(reply, plan->key.target);
    json_end(reply, '}');
}

void put_listing(struct text *reply, const struct compiled *listing)
{
    static const char *const part_names[] = { "ir", "assembly" };
    for (int i = 0; i < COUNT_OF(part_names); i++) {
        AUTO_FREE char *part = strndup(listing->parts[i], listing->part_sizes[i]);
        json_put_string(reply, part_names[i], part ? part : "");
        reply->failed |= !part;
    }
}

static void on_listed(struct compile_task *task, const struct compiled *result,
                      const struct error *err)
{
    struct explanation *explanation = CONTAINER_OF(task, struct explanation, task);
    struct call *call = explanation->call;
    if (!result) {
        explanation_free(explanation);
        call_fail(call, err);
        return;
    }
    const struct record *record = explanation->served.request.record;
    struct text *reply = call_reply(call);
    if (!lone_expression_text(record))
        json_put_raw(reply, "record", record_definition(record));
    put_plan(reply, record, &explanation->served.plan);
    put_listing(reply, result);
    explanation_free(explanation);
    call_finish(call);
}

bool method_explain(struct call *call, struct error *err)
{
    struct explanation *explanation = calloc(1, sizeof *explanation);
    if (!explanation)
        return fail_memory(err);
    struct user *user = call->connection->user;
    if (!served_request_init(&explanation->served, call, DESCRIPTIONS_ONLY, err) ||
        !user_charge(user, QUOTA_COMPILES, 1, err)) {
        explanation_free(explanation);
        return false;
    }
    const struct plan *plan = &explanation->served.plan;
    explanation->call = call;
    explanation->task =
        (struct compile_task){ .key = &plan->key, .wants_listing = true, .done = on_listed };
    if (plan->launch.n_elems == 0)
        on_listed(&explanation->task, &(struct compiled){ .parts = { "", "" } }, NULL);
    else
        workers_submit(&service_of(call)->jit.workers, &explanation->task, user->uid);
    return true;
}
