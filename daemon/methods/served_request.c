#include "daemon/methods/served_request.h"

#include "base/vocabulary.h"
#include "ops/expr/parse.h"
#include "ops/plan/expand.h"
#include "proto/interface.h"
#include "proto/tensor_json.h"

#include <inttypes.h>

struct reader {
    const struct connection *connection;
    enum contents contents;
    const char *reshape_type; /* of the operand being read */
};

static bool is_placed(const cJSON *tensor)
{
    return tree_get(tensor, "buffer") || tree_get(tensor, "data");
}

/* `storage` takes inline data; it is NULL for the output. */
static bool read_tensor(const struct reader *reader, const cJSON *json, struct view *view,
                        struct text *storage, struct error *err)
{
    struct placement placement;
    if (!tensor_read(json, reader->reshape_type, view, &placement, err))
        return false;
    if (reader->contents == DESCRIPTIONS_ONLY)
        return true;
    if (!storage && placement.base64)
        return fail(err, ERR_ARGUMENT, "an output has no 'data'");
    if (!storage && !is_placed(json))
        return !tree_get(json, "strides") ||
               fail(err, ERR_ARGUMENT,
                    "an output with no 'buffer' comes back inline, and has no strides");
    if (!is_placed(json))
        return fail(err, ERR_ARGUMENT, "a tensor needs 'buffer' or 'data'");
    if (placement.base64)
        return tensor_load_inline(view, &placement, storage, err);
    return buffers_place(&reader->connection->buffers, view, &placement, !storage, err);
}

bool served_read_tensor(const struct connection *connection, const cJSON *json, struct view *view,
                        struct text *storage, struct error *err)
{
    return read_tensor(&(struct reader){ connection, WITH_CONTENTS }, json, view, storage, err);
}

static bool read_input(const struct reader *reader, const cJSON *json, struct input *input,
                       struct text *storage, struct error *err)
{
    const cJSON *tensor = NULL;
    const char *scalar = NULL;
    int64_t set = 0;
    if (cJSON_IsObject(json) && (!json_get_object(json, "tensor", OPTIONAL, &tensor, err) ||
                                 !json_get_string(json, "scalar", OPTIONAL, &scalar, err) ||
                                 !json_get_int(json, "set", OPTIONAL, &set, err)))
        return false;
    if (!!tensor + !!scalar + !!set != 1 || json_unknown_key(json, "tensor scalar set"))
        return fail(err, ERR_ARGUMENT,
                    "an input is {\"tensor\": {...}}, {\"scalar\": \"...\"} or {\"set\": N}");
    input->kind = tensor ? INPUT_TENSOR : scalar ? INPUT_SCALAR : INPUT_SET;
    if (!set)
        return tensor ? read_tensor(reader, tensor, &input->view, storage, err)
                      : scalar_parse(scalar, &input->scalar, err);
    input->set = sets_find(&reader->connection->sets, set, err);
    if (input->set)
        input->view = input->set->members;
    return input->set != NULL;
}

static bool read_inputs(struct reader *reader, const cJSON *inputs, struct served_request *served,
                        struct error *err)
{
    struct request *request = &served->request;
    const cJSON *json;
    int i = 0;
    cJSON_ArrayForEach (json, inputs) {
        struct input spare, *input = request_value(request, i, &spare);
        reader->reshape_type = request_value_reshape_type(request, i);
        input->is_absent = false;
        if (!(tree_flag(json, "none") && cJSON_GetArraySize(json) == 1
                  ? request_leave_out(request, i, input, err)
                  : read_input(reader, json, input, &served->inline_inputs[i], err)) ||
            (input == &spare && !request_value_to_attr(request, i, input, err)))
            return request_fail(request, request_value_name(request, i), err);
        i++;
    }
    return true;
}

static bool parse_expression(struct served_request *served, const char *expression,
                             const cJSON *listed, int n_inputs, struct error *err)
{
    const char *names[MAX_INPUTS] = { 0 };
    const cJSON *name;
    int n_names = 0;
    cJSON_ArrayForEach (name, listed)
        if (n_names++ < MAX_INPUTS)
            names[n_names - 1] = cJSON_GetStringValue(name);
    if (!expression)
        return fail(err, ERR_ARGUMENT, "field 'op' is missing, and there is no 'expression'");
    if (n_names != n_inputs)
        return fail(err, ERR_ARGUMENT, "the expression has %d inputs, but %d names", n_inputs,
                    n_names);
    return program_of_expression(&served->storage.program, expression, names, (size_t)n_names, err);
}

/* Of the operator's record, which was fetched before the call began, or of the expression. */
static bool start_request(struct served_request *served, const struct call *call, int n_inputs,
                          struct error *err)
{
    const char *expression = NULL, *rules_name = rules_names[RULES_NUMPY];
    const cJSON *names = NULL;
    enum rules rules;
    if (!json_get_string(call->parameters, "expression", OPTIONAL, &expression, err) ||
        !json_get_array(call->parameters, "names", OPTIONAL, &names, err) ||
        !json_get_string(call->parameters, "rules", OPTIONAL, &rules_name, err) ||
        !rules_parse(rules_name, &rules, err))
        return false;
    if (call->record && (expression || names))
        return fail(err, ERR_ARGUMENT, "give 'op', or 'expression' and 'names', not both");
    if (call->record)
        return request_of_record(&served->request, &served->storage, call->record->record,
                                 (size_t)n_inputs, rules, err);
    if (!parse_expression(served, expression, names, n_inputs, err))
        return false;
    request_of_program(&served->request, &served->storage.program, rules);
    return true;
}

static bool read_attrs(const cJSON *parameters, struct request *request, struct error *err)
{
    const cJSON *attrs = NULL, *attr;
    if (!json_get_object(parameters, "attrs", OPTIONAL, &attrs, err))
        return false;
    cJSON_ArrayForEach (attr, attrs) {
        struct attr_value value = { .kind = VALUE_TEXT, .text = cJSON_GetStringValue(attr) };
        if (!value.text)
            return fail(err, ERR_ARGUMENT, "attribute '%.64s' must be given as a string",
                        attr->string);
        if (!request_set_attr(request, attr->string, value, err))
            return false;
    }
    return true;
}

/* One output is `out`, and any number are the array `outs`. */
static bool read_outs(struct reader *reader, const cJSON *out, const cJSON *outs,
                      struct served_request *served, struct error *err)
{
    struct request *request = &served->request;
    const struct program *program = request->program;
    int n = out ? 1 : cJSON_GetArraySize(outs);
    if (n != program->n_outputs)
        return fail(err, ERR_ARGUMENT, "it has %d output%s, but the call gives %d",
                    program->n_outputs, program->n_outputs == 1 ? "" : "s", n) ||
               request_fail(request, NULL, err);
    for (int i = 0; i < n; i++) {
        const cJSON *json = out ?: cJSON_GetArrayItem(outs, i);
        reader->reshape_type = request_output_reshape_type(request, i);
        if (!(cJSON_IsObject(json) ? read_tensor(reader, json, &request->outs[i], NULL, err)
                                   : fail(err, ERR_ARGUMENT, "it must be a tensor")))
            return request_fail(request, program->output_names[i], err);
        served->is_inline[i] = !is_placed(json);
    }
    return true;
}

static bool read_wishes(const cJSON *parameters, struct request *request, const cJSON **out,
                        const cJSON **outs, struct error *err)
{
    const char *dtype = NULL;
    if (!json_get_object(parameters, "out", OPTIONAL, out, err) ||
        !json_get_array(parameters, "outs", OPTIONAL, outs, err) ||
        !json_get_string(parameters, "out_dtype", OPTIONAL, &dtype, err) ||
        !json_get_bool(parameters, "only_count", OPTIONAL, &request->only_counts, err))
        return false;
    request->has_outs = *out || *outs;
    const char *other = *out && *outs          ? "outs"
                        : dtype                ? "out_dtype"
                        : request->only_counts ? "only_count"
                                               : NULL;
    if (request->has_outs && other)
        return fail(err, ERR_ARGUMENT, "give '%s' or '%s', not both", *out ? "out" : "outs", other);
    if (dtype && request->program->n_outputs > 1)
        return fail(err, ERR_ARGUMENT, "'out_dtype' is for one output; describe several in 'outs'");
    return !dtype || dtype_parse(dtype, &request->outs[0].dtype, err);
}

static bool read_outputs(struct reader *reader, const cJSON *parameters,
                         struct served_request *served, struct error *err)
{
    struct request *request = &served->request;
    const cJSON *out = NULL, *outs = NULL;
    if (!read_wishes(parameters, request, &out, &outs, err))
        return request_fail(request, request->program->output_names[0], err);
    memset(served->is_inline, !request->only_counts, sizeof served->is_inline);
    return !request->has_outs || read_outs(reader, out, outs, served, err);
}

/* A compress with no stated room gets all that a reply has. That takes a second plan, unless all
 * its elements would fit. */
static bool limit_room(struct served_request *served, struct error *err)
{
    struct request *request = &served->request;
    const struct pipeline *pipeline = &served->launches.pipeline;
    for (int i = 0; i < request->program->n_outputs; i++)
        served->chose_room |= pipeline_compresses(pipeline, i) &&
                              view_dense_bytes(pipeline_result(pipeline, i)) > MAX_INLINE_BYTES;
    if (!served->chose_room)
        return true;
    for (int i = 0; i < request->program->n_outputs; i++) {
        const struct view *result = pipeline_result(pipeline, i);
        struct shape room = result->shape;
        request->outs[i] = *result;
        if (!pipeline_compresses(pipeline, i) || view_dense_bytes(result) <= MAX_INLINE_BYTES)
            continue;
        int64_t *n = &room.extents[pipeline_room_axis(pipeline, i)];
        *n = MAX_INLINE_BYTES / (view_dense_bytes(result) / *n);
        view_init_dense(&request->outs[i], result->dtype, &room);
    }
    request->has_outs = true;
    launches_fini(&served->launches);
    return launches_init(&served->launches, request, err);
}

static bool plan_request(struct served_request *served, enum contents contents, struct error *err)
{
    const struct request *request = &served->request;
    struct launches *launches = &served->launches;
    served->has_launches = true;
    if (!launches_init(launches, request, err))
        return false;
    if (request->only_counts && !pipeline_n_compressed(&launches->pipeline))
        return fail(err, ERR_ARGUMENT,
                    "%s: 'only_count' is for a result whose length depends on the data",
                    request->program->name);
    if (contents == WITH_CONTENTS && !request->has_outs && !request->only_counts &&
        !limit_room(served, err))
        return false;
    return !launches->pipeline.cut ||
           served_charge(
               served, launches->n * (int64_t)(sizeof(struct phase) + sizeof *launches->all), err);
}

static bool charge_inputs(struct served_request *served, struct error *err)
{
    size_t n_bytes = 0;
    for (int i = 0; i < COUNT_OF(served->inline_inputs); i++)
        n_bytes += served->inline_inputs[i].size;
    return served_charge(served, (int64_t)n_bytes, err);
}

bool served_request_init(struct served_request *served, const struct call *call,
                         enum contents contents, struct error *err)
{
    memset(served->inline_inputs, 0, sizeof served->inline_inputs);
    request_storage_init(&served->storage);
    served->has_launches = served->chose_room = false;
    served->user = call->connection->user;
    served->n_charged_bytes = 0;
    struct reader reader = { call->connection, contents };
    const cJSON *parameters = call->parameters, *inputs = NULL;
    struct request *request = &served->request;
    if (!json_get_array(parameters, "inputs", REQUIRED, &inputs, err) ||
        !start_request(served, call, cJSON_GetArraySize(inputs), err) ||
        !json_get_bool(parameters, "static_shape", OPTIONAL, &request->static_shape, err) ||
        !json_get_bool(parameters, "dynamic", OPTIONAL, &request->is_dynamic, err) ||
        !read_inputs(&reader, inputs, served, err) ||
        !read_outputs(&reader, parameters, served, err) || !charge_inputs(served, err))
        return false;
    if (!read_attrs(parameters, request, err))
        return request_fail(request, NULL, err);
    const char *target = NULL;
    request->device.target = call->connection->target;
    return json_get_string(parameters, "target", OPTIONAL, &target, err) &&
           (!target || request_aim_at_gpu(request, target, err)) &&
           request_expand(request, &served->storage, err) && plan_request(served, contents, err);
}

void served_request_fini(struct served_request *served)
{
    for (int i = 0; i < COUNT_OF(served->inline_inputs); i++)
        if (served->inline_inputs[i].data)
            text_fini(&served->inline_inputs[i]);
    if (served->has_launches)
        launches_fini(&served->launches);
    request_storage_fini(&served->storage);
    user_refund(served->user, QUOTA_TEMPORARY_BYTES, served->n_charged_bytes);
}

bool served_charge(struct served_request *served, int64_t n_bytes, struct error *err)
{
    if (!user_charge(served->user, QUOTA_TEMPORARY_BYTES, n_bytes, err))
        return false;
    served->n_charged_bytes += n_bytes;
    return true;
}

void served_gather(const struct served_request *served, struct jit *jit, struct gather *gather)
{
    const struct launches *launches = &served->launches;
    struct user *user = served->user;
    for (int i = 0, n = launches->n; i < n; i++)
        gather_add(gather, jit,
                   launches_need_kernel(launches, i) ? &launches->all[i].launch.key : NULL, user);
}
