/* Prepared plans. */
#include "clients/c/convert.h"
#include "clients/c/run.h"
#include "clients/c/sets.h"

/* Never changed after it is prepared, which is what lets threads share it. */
struct opkiln_plan {
    opkiln_client *client;
    uint32_t flags;
    struct kernel *kernel; /* NULL if every run is planned again */
    opkiln_value scalars[MAX_INPUTS];
    uint64_t set_ids[MAX_INPUTS];
    bool is_contiguous[MAX_INPUTS + 1]; /* the inputs, then the output */
    int stream; /* the index there of the tensor whose length is free, or NO_INPUT */
    int n_texts;
    /* From here on it is not cleared, which would take longer than planning does. */
    struct plan plan;
    struct checked checked;
    char *texts[1 + MAX_INPUTS + MAX_ATTRS]; /* our copies of what the request borrowed */
};

void opkiln_plan_free(opkiln_plan *plan)
{
    if (!plan)
        return;
    kernel_unref(plan->kernel);
    for (int i = 0; i < plan->n_texts; i++)
        free(plan->texts[i]);
    free(plan);
}

static bool keep_text(opkiln_plan *plan, const char **text)
{
    *text = plan->texts[plan->n_texts++] = strdup(*text);
    return *text != NULL;
}

static uint64_t set_id(const struct input *input)
{
    return CONTAINER_OF(input->set, opkiln_set, set)->id;
}

static bool keep_request(opkiln_plan *plan, const opkiln_request *given, struct error *err)
{
    struct request *request = &plan->checked.request;
    struct lone_expression *lone = plan->checked.entry ? NULL : &plan->checked.lone;
    bool ok = !lone || keep_text(plan, &lone->text);
    if (!request->has_out)
        request->out = plan->plan.result;
    plan->is_contiguous[MAX_INPUTS] = view_is_contiguous(&request->out);
    for (int i = 0; i < request->record->n_inputs; i++) {
        const struct input *input = &request->inputs[i];
        plan->scalars[i] = given->inputs[i];
        plan->set_ids[i] = input->kind == INPUT_SET ? set_id(input) : 0;
        plan->is_contiguous[i] = input->kind == INPUT_TENSOR && view_is_contiguous(&input->view);
        ok = ok && (!lone || keep_text(plan, &lone->record.input_names[i]));
    }
    for (int i = 0; i < request->record->n_attrs; i++)
        ok = ok &&
             (request->attrs[i].kind != VALUE_TEXT || keep_text(plan, &request->attrs[i].text));
    return ok || fail_memory(err);
}

static bool check_preparable(const struct request *request, struct error *err)
{
    return request->static_shape || request->record->dynamic_shape ||
           fail(err, ERR_SHAPE,
                "%s: its record lacks dynamic_shape, so only a static plan can be prepared",
                request->record->op_name);
}

/* The quick path knows no formats, takes a call's inputs as the record's own, and any set for one
 * of its size. */
static bool may_skip_planning(const struct request *request)
{
    const struct record *record = request->record;
    for (int i = 0; i < record->n_slots; i++)
        if (record->slots[i] != i || (request->inputs[i].kind == INPUT_TENSOR &&
                                      view_is_formatted(&request->inputs[i].view)))
            return false;
    return !record->constant_inputs && !view_is_formatted(&request->out);
}

/* How long a scatter's source is, or a selection's output, depends on the data but not the launch.
 * Other records than the built-in ones may constrain it, or use the tensor twice. */
static int find_stream(const opkiln_plan *plan)
{
    const struct request *request = &plan->checked.request;
    const struct launch *launch = &plan->plan.launch;
    if (!sink_has_stream(launch->sink) || request->static_shape || request->record->compute ||
        !request->record->promotes)
        return NO_INPUT;
    bool selects = plan_selects(&plan->plan);
    int index = selects ? MAX_INPUTS : launch->source_input;
    const struct view *view = selects ? &request->out : launch->source;
    return view->shape.rank == 1 && plan->is_contiguous[index] ? index : NO_INPUT;
}

static bool prepare(opkiln_plan *plan, opkiln_client *client, const opkiln_request *request,
                    struct error *err)
{
    plan->client = client;
    if (!convert_request(client, request, NEEDS_PLAN, &plan->checked, err) ||
        !check_preparable(&plan->checked.request, err) ||
        !plan_make(&plan->plan, &plan->checked.request, err) || !keep_request(plan, request, err))
        return false;
    plan->flags = request->flags;
    plan->stream = find_stream(plan);
    if (plan->plan.launch.n_elems == 0 || client->must_be_served)
        return true;

    /* Fetched even for a served plan, so that its first run does not wait for the compile. */
    AUTO_KERNEL struct kernel *kernel = get_kernel(client, &plan->plan.key, err);
    if (!kernel)
        return client->must_be_served || request_fail(&plan->checked.request, NULL, err);
    if (!(plan->flags & OPKILN_SERVED) && may_skip_planning(&plan->checked.request))
        plan->kernel = take(kernel);
    return true;
}

opkiln_status opkiln_prepare(opkiln_client *client, const opkiln_request *request,
                             opkiln_plan **plan)
{
    struct error err;
    opkiln_plan *prepared = malloc(sizeof *prepared);
    if (prepared)
        memset(prepared, 0, offsetof(opkiln_plan, plan));
    if (!require(plan, &err) || !(prepared || fail_memory(&err)) ||
        !prepare(prepared, client, request, &err)) {
        opkiln_plan_free(prepared);
        return report(&err);
    }
    *plan = prepared;
    return OPKILN_OK;
}

/* The tensor's first element if it has the prepared geometry and is plainly valid. Otherwise NULL,
 * and the full checks take over. */
static inline char *match_tensor(const opkiln_tensor *tensor, const struct view *view,
                                 bool is_contiguous)
{
    if (!tensor || tensor->struct_size != sizeof *tensor || !tensor->data ||
        (int)tensor->dtype != (int)view->dtype || tensor->rank != view->shape.rank ||
        (tensor->rank && !tensor->shape) || (!tensor->strides && !is_contiguous) ||
        !format_is_plain((int)tensor->format))
        return NULL;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int64_t extent = view->shape.extents[axis];
        if (tensor->shape[axis] != extent ||
            (tensor->strides && extent > 1 && tensor->strides[axis] != view->strides[axis]))
            return NULL;
    }
    if (tensor->capacity && !view_fits(view, tensor->offset, tensor->capacity))
        return NULL;
    return (char *)tensor->data + tensor->offset;
}

/* The same for a stream, whose view it makes. */
static NOT_INLINED char *match_stream(const opkiln_tensor *tensor, enum dtype dtype,
                                      struct view *view)
{
    struct error unused;
    return tensor && tensor->struct_size == sizeof *tensor && tensor->rank == 1 && tensor->shape &&
                   view_init(view, (int)dtype, 1, tensor->shape, NULL, &unused)
               ? match_tensor(tensor, view, true)
               : NULL;
}

/* Any set of the same dtype and size is searched by the same kernel. */
static struct set *match_set(const opkiln_plan *plan, opkiln_set *set, const struct view *members)
{
    return set && set->client == plan->client && set->set.members.dtype == members->dtype &&
                   set->set.members.n_elems == members->n_elems
               ? &set->set
               : NULL;
}

static inline bool match_operands(const opkiln_plan *plan, const opkiln_value *inputs,
                                  const opkiln_tensor *out, struct addresses *addresses,
                                  struct view *stream)
{
    const struct request *request = &plan->checked.request;
    addresses->stream = plan->stream == NO_INPUT ? NULL : stream;
    for (int i = 0; i < request->record->n_inputs; i++) {
        const struct input *prepared = &request->inputs[i];
        const opkiln_value *given = &inputs[i];
        if (prepared->kind == INPUT_TENSOR && given->kind == OPKILN_VALUE_TENSOR) {
            addresses->inputs[i].data =
                i == plan->stream
                    ? match_stream(given->as.tensor, prepared->view.dtype, stream)
                    : match_tensor(given->as.tensor, &prepared->view, plan->is_contiguous[i]);
            if (!addresses->inputs[i].data)
                return false;
        } else if (prepared->kind == INPUT_SET && given->kind == OPKILN_VALUE_SET) {
            addresses->inputs[i].set = match_set(plan, given->as.set, &prepared->view);
            if (!addresses->inputs[i].set)
                return false;
        } else if (prepared->kind != INPUT_SCALAR || given->kind != plan->scalars[i].kind ||
                   given->as.u != plan->scalars[i].as.u) {
            return false;
        }
    }
    addresses->out = plan->stream == MAX_INPUTS
                         ? match_stream(out, request->out.dtype, stream)
                         : match_tensor(out, &request->out, plan->is_contiguous[MAX_INPUTS]);
    return addresses->out != NULL;
}

static bool check_current(const opkiln_plan *plan, struct error *err)
{
    const struct cached_record *entry = plan->checked.entry;
    if (!entry)
        return true;
    const struct cached_record *current = records_get(plan->client, &entry->name, err);
    if (current ? current != entry : err->code == ERR_OPERATOR)
        return fail(err, ERR_STALE, "the record of %s has changed since the plan was prepared",
                    entry->record->op_name);
    return current != NULL;
}

static bool check_same_geometry(const struct view *prepared, const struct view *given,
                                struct error *err)
{
    int rank = prepared->shape.rank;
    if (!format_is_same(prepared->format, given->format))
        return fail(err, ERR_SHAPE, "the static plan is for %s, not %s",
                    format_name(prepared->format), format_name(given->format));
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
        return set_id(is) == plan->set_ids[index];
    return strcmp(scalar_text(was->scalar).chars, scalar_text(is->scalar).chars) == 0;
}

static bool check_input(const opkiln_plan *plan, int index, const struct input *is,
                        struct error *err)
{
    const struct request *prepared = &plan->checked.request;
    const struct input *was = &prepared->inputs[index];
    bool are_tensors = was->kind == INPUT_TENSOR && is->kind == INPUT_TENSOR;
    if (prepared->record->constant_inputs >> index & 1)
        return is_same_constant(plan, index, is) ||
               fail(err, ERR_ARGUMENT, "it has value_depend, so the plan is for one value of it");
    if (prepared->static_shape && was->kind != is->kind)
        return fail(err, ERR_ARGUMENT, "the static plan has another kind of value here");
    if (are_tensors && prepared->static_shape)
        return check_same_geometry(&was->view, &is->view, err);
    return !are_tensors || prepared->record->dynamic_rank_support ||
           was->view.shape.rank == is->view.shape.rank ||
           fail(err, ERR_SHAPE,
                "the record lacks dynamic_rank_support, so the plan is for rank %d, not %d",
                was->view.shape.rank, is->view.shape.rank);
}

/* Refuses what has changed though the plan or its record says that it may not. */
static bool check_promises(const opkiln_plan *plan, const struct request *given, struct error *err)
{
    const struct record *record = given->record;
    for (int i = 0; i < record->n_inputs; i++)
        if (!check_input(plan, i, &given->inputs[i], err))
            return request_fail(given, record->input_names[i], err);
    return !given->static_shape || !given->has_out ||
           check_same_geometry(&plan->checked.request.out, &given->out, err) ||
           request_fail(given, record->output_name, err);
}

static NOT_INLINED bool replan_and_run(const opkiln_plan *plan, const opkiln_value *inputs,
                                       const opkiln_tensor *out, int64_t *count, struct error *err)
{
    if (!require(plan, err) || !check_current(plan, err))
        return false;
    const struct request *prepared = &plan->checked.request;
    struct request request;
    request_init(&request, prepared->record, (size_t)prepared->record->n_slots, prepared->rules,
                 err);
    request.catalog = prepared->catalog;
    request.is_dynamic = prepared->is_dynamic;
    request.static_shape = prepared->static_shape;
    request.n_threads = prepared->n_threads;
    memcpy(request.attrs, prepared->attrs,
           (size_t)prepared->record->n_attrs * sizeof *request.attrs);
    return convert_operands(plan->client, &request, inputs, out, NEEDS_DATA, err) &&
           check_promises(plan, &request, err) &&
           run_request(plan->client, &request, plan->flags, count, err);
}

static inline bool is_current(const opkiln_plan *plan)
{
    const struct cached_record *entry = plan->checked.entry;
    return !entry || entry->generation == generation_read(&plan->client->generation);
}

HOT_PATH opkiln_status opkiln_plan_run(const opkiln_plan *plan, const opkiln_value *inputs,
                                       const opkiln_tensor *out, int64_t *count)
{
    struct error err;
    struct addresses addresses;
    struct view stream;
    if (!plan || !inputs || !plan->kernel || !is_current(plan) ||
        shared_has_retired(&plan->client->heap) || (!count && plan_selects(&plan->plan)) ||
        !match_operands(plan, inputs, out, &addresses, &stream))
        return outcome(replan_and_run(plan, inputs, out, count, &err), &err);

    struct launch_limits limits = local_limits(plan->client, &plan->checked.request, plan->flags);
    int64_t n_selected = 0;
    bool ok = launch_run(&plan->plan.launch, plan->kernel, &addresses, &limits, &n_selected, &err);
    if (count)
        *count = plan_selects(&plan->plan) ? n_selected : 0;
    return outcome(ok || request_fail(&plan->checked.request, NULL, &err), &err);
}
