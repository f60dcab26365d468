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

static void put_operands(struct text *reply, const struct program *program,
                         const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    int first = sink_is_elementwise(plan_sink(plan)) ? 0 : plan->n_outputs;
    json_begin(reply, "operands", '[');
    for (int i = first; !plan_is_empty(plan) && i < plan->axes.n_operands; i++) {
        const struct plan_operand *operand = &plan->operands[i];
        json_begin(reply, NULL, '{');
        json_put_string(reply, "name",
                        i < plan->n_outputs ? program->output_names[i]
                                            : program->input_names[operand->input]);
        json_put_string(reply, "dtype",
                        operand->dtype == DTYPE_MASK ? "bits" : dtypes[operand->dtype].name);
        put_axes(reply, "strides", launch->axes->rank, launch->axes->strides[i]);
        json_end(reply, '}');
    }
    json_end(reply, ']');
}

static void put_scalars(struct text *reply, const struct plan *plan)
{
    json_begin(reply, "scalars", '[');
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[i];
        if (node->op != NODE_SCALAR)
            continue;
        uint64_t bits = plan->scalars[node->detail];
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

static void put_plan(struct text *reply, const struct served_request *served)
{
    const struct record *record = served->request.record;
    const struct plan *plan = &served->plan;
    const struct launch *launch = &served->launch;
    json_begin(reply, "plan", '{');
    json_begin(reply, "row", '[');
    for (int i = 0; plan->dtype_row >= 0 && i < record_n_operands(record); i++)
        json_put_string(reply, NULL,
                        dtype_name(record_dtype_row(record, plan->dtype_row)[i].dtype));
    json_end(reply, ']');
    json_put_string(reply, "dtype", dtypes[plan->outputs[0].result.dtype].name);
    struct shape shape = plan->outputs[0].result.shape;
    if (plan_compresses(plan))
        shape.extents[0] = -1;
    json_put_ints(reply, "shape", shape.rank, shape.extents);
    json_put_string(reply, "format", formats[plan->outputs[0].result.format].name);
    json_put_int(reply, "elements", plan->axes.n_elems);

    bool has_kernel = !plan_is_empty(plan);
    put_axes(reply, "extents", has_kernel ? launch->axes->rank : 0, launch->axes->extents);
    put_operands(reply, served->request.program, launch);
    put_scalars(reply, plan);
    if (has_kernel) {
        AUTO_TEXT struct text description = { 0 };
        key_describe(&launch->key, &description);
        json_put_string(reply, "kernel", text_string(&description));
        reply->failed |= description.failed;
    }
    put_target(reply, launch->key.target);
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
    if (record)
        json_put_raw(reply, "record", record_definition(record));
    put_plan(reply, &explanation->served);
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
    explanation->call = call;
    explanation->task = (struct compile_task){ .key = &explanation->served.launch.key,
                                               .wants_listing = true,
                                               .done = on_listed };
    if (plan_is_empty(&explanation->served.plan))
        on_listed(&explanation->task, &(struct compiled){ .parts = { "", "" } }, NULL);
    else
        workers_submit(&service_of(call)->jit.workers, &explanation->task, user->uid);
    return true;
}
