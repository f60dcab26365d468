/* Runs a prepared plan: at once if the operands match its own, and otherwise by planning again. */
#include "clients/c/prepared.h"
#include "clients/c/records.h"
#include "clients/c/sets.h"
#include "clients/c/tensor.h"
#include "ops/plan/expand.h"

static bool check_same_geometry(const struct view *prepared, const struct view *given,
                                struct error *err)
{
    int rank = prepared->shape.rank;
    if (!format_is_same(prepared->format, given->format))
        return fail(err, ERR_SHAPE, "the static plan is for %s, not %s",
                    format_name(prepared->format), format_name(given->format));
    if (prepared->dtype == given->dtype && prepared->is_swapped != given->is_swapped)
        return fail(err, ERR_DTYPE, "the static plan is for the other order of bytes");
    if (prepared->dtype == given->dtype && shape_equal(&prepared->shape, &given->shape) &&
        memcmp(prepared->strides, given->strides, (size_t)rank * sizeof *given->strides) == 0)
        return true;
    return fail(err, ERR_SHAPE, "the static plan is for %s %s with strides %s, not %s %s with %s",
                dtypes[prepared->dtype].name, shape_text(&prepared->shape).chars,
                list_text(rank, prepared->strides).chars, dtypes[given->dtype].name,
                shape_text(&given->shape).chars,
                list_text(given->shape.rank, given->strides).chars);
}

static bool is_same_constant(const opkiln_plan *plan, int index, const struct input *is)
{
    const struct input *was = &plan->checked.request.inputs[index];
    if (was->kind != is->kind)
        return false;
    if (is->kind == INPUT_SET)
        return set_id(is->set) == plan->set_ids[index];
    return strcmp(scalar_text(was->scalar).chars, scalar_text(is->scalar).chars) == 0;
}

static bool check_input(const opkiln_plan *plan, int index, const struct input *is,
                        struct error *err)
{
    const struct request *prepared = &plan->checked.request;
    const struct record *record = prepared->record;
    const struct input *was = &prepared->inputs[index];
    bool are_tensors = was->kind == INPUT_TENSOR && is->kind == INPUT_TENSOR;
    if (record && record->operands[index].is_constant)
        return is_same_constant(plan, index, is) ||
               fail(err, ERR_ARGUMENT, "it has value_depend, so the plan is for one value of it");
    if (prepared->static_shape && was->kind != is->kind)
        return fail(err, ERR_ARGUMENT, "the static plan has another kind of value here");
    if (are_tensors && prepared->static_shape)
        return check_same_geometry(&was->view, &is->view, err);
    return !are_tensors || !record || record->dynamic_rank_support ||
           was->view.shape.rank == is->view.shape.rank ||
           fail(err, ERR_SHAPE,
                "the record lacks dynamic_rank_support, so the plan is for rank %d, not %d",
                was->view.shape.rank, is->view.shape.rank);
}

/* Refuses what has changed though the plan or its record says that it may not. */
static bool check_promises(const opkiln_plan *plan, const struct request *given, struct error *err)
{
    const struct program *program = given->program;
    for (int i = 0; i < request_n_inputs(given); i++)
        if (!check_input(plan, i, &given->inputs[i], err))
            return request_fail(given, program->input_names[i], err);
    for (int i = 0; given->static_shape && given->has_outs && i < program->n_outputs; i++)
        if (!check_same_geometry(&plan->checked.request.outs[i], &given->outs[i], err))
            return request_fail(given, program->output_names[i], err);
    return true;
}

static NOT_INLINED bool replan_and_run(const opkiln_plan *plan, const opkiln_stream *stream,
                                       const opkiln_value *inputs, const opkiln_tensor *out,
                                       int64_t *count, struct error *err)
{
    if (!require(plan, err) ||
        (plan->checked.entry && !records_confirm(plan->client, plan->checked.entry, err)))
        return false;
    const struct request *prepared = &plan->checked.request;
    struct request request;
    AUTO(request_storage_fini) struct request_storage storage;
    request_storage_init(&storage);
    if (!prepared->record)
        request_of_program(&request, prepared->program, prepared->rules);
    else if (!request_of_record(&request, &storage, prepared->record,
                                (size_t)request_n_values(prepared), prepared->rules, err))
        return false;
    request.catalog = prepared->catalog;
    request.imply_type = prepared->imply_type;
    request.is_dynamic = prepared->is_dynamic;
    request.static_shape = prepared->static_shape;
    request.n_threads = prepared->n_threads;
    memcpy(request.attrs, prepared->attrs,
           (size_t)prepared->program->n_attrs * sizeof *request.attrs);
    return convert_operands(plan->client, &request, inputs, out, NEEDS_DATA, err) &&
           check_promises(plan, &request, err) && request_expand(&request, &storage, err) &&
           (request.device.backend == BACKEND_CPU ||
            device_find_target(&request, plan->flags, err)) &&
           run_request(plan->client, &request, plan->flags, stream, count, err);
}

/* False if a run must first ask the daemon for something, or tell it of freed shared memory. */
static inline bool is_ready(const opkiln_plan *plan)
{
    return plan && atomic_load_explicit(&plan->has_kernels, memory_order_acquire) &&
           prepared_is_current(plan) && !shared_has_retired(&plan->client->heap);
}

HOT_PATH bool opkiln_plan_is_ready(const opkiln_plan *plan, const opkiln_value *inputs,
                                   const opkiln_tensor *out)
{
    struct addresses addresses;
    struct view sequence;
    return is_ready(plan) && inputs &&
           prepared_match(plan, inputs, out, false, &addresses, &sequence);
}

/* False, having done nothing, unless the plan is ready for these operands. */
static bool run_if_ready(const opkiln_plan *plan, const opkiln_stream *stream,
                         const opkiln_value *inputs, const opkiln_tensor *out, int64_t *count,
                         opkiln_status *status)
{
    struct error err;
    struct addresses addresses;
    struct view sequence;
    if (!is_ready(plan) || !inputs || (!count && pipeline_n_compressed(&plan->launches.pipeline)) ||
        !prepared_match(plan, inputs, out, true, &addresses, &sequence))
        return false;
    int64_t unwanted[MAX_OUTPUTS];
    *status = outcome(run_locally(plan->client, &plan->launches, plan->flags, stream, &addresses,
                                  count ?: unwanted, &err),
                      &err);
    return true;
}

HOT_PATH bool opkiln_plan_try(const opkiln_plan *plan, const opkiln_value *inputs,
                              const opkiln_tensor *out, int64_t *count, opkiln_status *status)
{
    return status && run_if_ready(plan, NULL, inputs, out, count, status);
}

HOT_PATH opkiln_status opkiln_plan_run_on(const opkiln_plan *plan, const opkiln_stream *stream,
                                          const opkiln_value *inputs, const opkiln_tensor *out,
                                          int64_t *count)
{
    struct error err;
    opkiln_status status;
    return run_if_ready(plan, stream, inputs, out, count, &status)
               ? status
               : outcome(replan_and_run(plan, stream, inputs, out, count, &err), &err);
}

HOT_PATH opkiln_status opkiln_plan_run(const opkiln_plan *plan, const opkiln_value *inputs,
                                       const opkiln_tensor *out, int64_t *count)
{
    return opkiln_plan_run_on(plan, NULL, inputs, out, count);
}

opkiln_status opkiln_plan_infer_outputs(const opkiln_plan *plan, opkiln_tensor *results,
                                        int64_t shapes[][OPKILN_MAX_RANK], size_t *n_results)
{
    struct error err;
    if (!require(plan, &err) ||
        !check_results(plan->checked.request.program, results, shapes, n_results, &err))
        return report(&err);
    describe_results(&plan->launches.pipeline, results, shapes);
    return OPKILN_OK;
}

opkiln_status opkiln_plan_infer(const opkiln_plan *plan, opkiln_tensor *result,
                                int64_t shape[OPKILN_MAX_RANK])
{
    return opkiln_plan_infer_outputs(plan, result, (int64_t(*)[OPKILN_MAX_RANK])shape,
                                     &(size_t){ 1 });
}
