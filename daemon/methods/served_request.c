#include "daemon/methods/served_request.h"

#include "ops/expr/parse.h"
#include "ops/plan/planner.h"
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
        if (!read_input(reader, json, input, &served->inline_inputs[i], err) ||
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
    return program_of_expression(&served->expression, expression, names, (size_t)n_names, err);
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
        return request_of_record(&served->request, call->record->record, (size_t)n_inputs, rules,
                                 err);
    if (!parse_expression(served, expression, names, n_inputs, err))
        return false;
    request_of_program(&served->request, &served->expression, rules);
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

static bool read_output(const struct reader *reader, const cJSON *parameters,
                        struct request *request, struct error *err)
{
    const cJSON *out = NULL;
    const char *dtype = NULL;
    if (!json_get_object(parameters, "out", OPTIONAL, &out, err) ||
        !json_get_string(parameters, "out_dtype", OPTIONAL, &dtype, err))
        return false;
    if (out && dtype)
        return fail(err, ERR_ARGUMENT, "give 'out' or 'out_dtype', not both");
    request->has_outs = out != NULL;
    if (!json_get_bool(parameters, "only_count", OPTIONAL, &request->only_counts, err))
        return false;
    if (out && request->only_counts)
        return fail(err, ERR_ARGUMENT, "give 'out' or 'only_count', not both");
    if (out)
        return read_tensor(reader, out, &request->outs[0], NULL, err);
    return !dtype || dtype_parse(dtype, &request->outs[0].dtype, err);
}

bool served_request_init(struct served_request *served, const struct call *call,
                         enum contents contents, struct error *err)
{
    memset(served->inline_inputs, 0, sizeof served->inline_inputs);
    struct reader reader = { call->connection, contents };
    const cJSON *parameters = call->parameters, *inputs = NULL;
    struct request *request = &served->request;
    if (!json_get_array(parameters, "inputs", REQUIRED, &inputs, err) ||
        !start_request(served, call, cJSON_GetArraySize(inputs), err) ||
        !json_get_bool(parameters, "static_shape", OPTIONAL, &request->static_shape, err) ||
        !read_inputs(&reader, inputs, served, err))
        return false;
    reader.reshape_type = request_output_reshape_type(request, 0);
    if (!read_output(&reader, parameters, request, err))
        return request_fail(request, request->program->output_names[0], err);
    if (!read_attrs(parameters, request, err))
        return request_fail(request, NULL, err);
    if (!plan_make(&served->plan, request, err) ||
        !launch_init(&served->launch, &served->plan, request, err))
        return false;
    if (request->only_counts && !plan_compresses(&served->plan))
        return fail(err, ERR_ARGUMENT,
                    "%s: 'only_count' is for a result whose length depends on the data",
                    request->program->name);
    served->has_inline_out = !request->only_counts && !is_placed(tree_get(parameters, "out"));
    served->launch.key.target = call->connection->target;
    return true;
}

void served_request_fini(struct served_request *served)
{
    for (int i = 0; i < COUNT_OF(served->inline_inputs); i++)
        text_fini(&served->inline_inputs[i]);
}
