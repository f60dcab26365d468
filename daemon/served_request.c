#include "daemon/served_request.h"

#include "proto/tensor_json.h"

#include <inttypes.h>

struct reader {
    const struct connection *connection;
    enum contents contents;
};

static bool is_placed(const cJSON *tensor)
{
    return json_field(tensor, "buffer") || json_field(tensor, "data");
}

/* `storage` takes inline data; it is NULL for the output. */
static bool read_tensor(const struct reader *reader, const cJSON *json, struct view *view,
                        struct text *storage, struct error *err)
{
    struct placement placement;
    if (!tensor_read(json, view, &placement, err))
        return false;
    if (reader->contents == DESCRIPTIONS_ONLY)
        return true;
    if (!storage && placement.base64)
        return fail(err, ERR_ARGUMENT, "an output has no 'data'");
    if (!is_placed(json))
        return storage
                   ? fail(err, ERR_ARGUMENT, "a tensor needs 'buffer' or 'data'")
                   : view_is_contiguous(view) ||
                         fail(err, ERR_ARGUMENT,
                              "an output with no 'buffer' comes back inline, and has no strides");
    if (placement.base64)
        return tensor_load_inline(view, &placement, storage, err);
    return buffers_place(&reader->connection->buffers, view, &placement, !storage, err);
}

static bool read_input(const struct reader *reader, const cJSON *json, struct input *input,
                       struct text *storage, struct error *err)
{
    const cJSON *tensor = NULL;
    const char *scalar = NULL;
    if (cJSON_IsObject(json) && (!json_get_object(json, "tensor", OPTIONAL, &tensor, err) ||
                                 !json_get_string(json, "scalar", OPTIONAL, &scalar, err)))
        return false;
    if (!tensor == !scalar || json_unknown_key(json, "tensor scalar"))
        return fail(err, ERR_ARGUMENT, "an input is {\"tensor\": {...}} or {\"scalar\": \"...\"}");
    input->kind = tensor ? INPUT_TENSOR : INPUT_SCALAR;
    return tensor ? read_tensor(reader, tensor, &input->view, storage, err)
                  : scalar_parse(scalar, &input->scalar, err);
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
        if (!record_set_attr(request->record, request->attrs, attr->string, value, err))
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
    request->has_out = out != NULL;
    if (!json_get_bool(parameters, "only_count", OPTIONAL, &request->only_counts, err))
        return false;
    if (out && request->only_counts)
        return fail(err, ERR_ARGUMENT, "give 'out' or 'only_count', not both");
    if (out)
        return read_tensor(reader, out, &request->out, NULL, err);
    return !dtype || dtype_parse(dtype, &request->out.dtype, err);
}

bool served_request_init(struct served_request *served, const struct call *call,
                         enum contents contents, struct error *err)
{
    memset(served->inline_inputs, 0, sizeof served->inline_inputs);
    const struct reader reader = { call->connection, contents };
    const cJSON *parameters = call->parameters, *inputs = NULL, *input;
    const char *op = "", *rules_name = rules_names[RULES_NUMPY];
    enum rules rules;
    if (!json_get_string(parameters, "op", REQUIRED, &op, err))
        return false;
    const struct record *record = call->record->record;
    struct request *request = &served->request;
    if (!json_get_array(parameters, "inputs", REQUIRED, &inputs, err) ||
        !json_get_string(parameters, "rules", OPTIONAL, &rules_name, err) ||
        !rules_parse(rules_name, &rules, err) ||
        !request_init(request, record, (size_t)cJSON_GetArraySize(inputs), rules, err) ||
        !json_get_bool(parameters, "static_shape", OPTIONAL, &request->static_shape, err))
        return false;

    int i = 0;
    cJSON_ArrayForEach (input, inputs) {
        if (!read_input(&reader, input, &request->inputs[i], &served->inline_inputs[i], err))
            return request_fail(request, record->input_names[i], err);
        i++;
    }
    if (!read_output(&reader, parameters, request, err))
        return request_fail(request, record->output_name, err);
    if (!read_attrs(parameters, request, err))
        return request_fail(request, NULL, err);
    if (!plan_make(&served->plan, request, err))
        return false;
    if (request->only_counts && !plan_selects(&served->plan))
        return fail(err, ERR_ARGUMENT,
                    "%s: 'only_count' is for a result whose length depends on the data",
                    record->op_name);
    served->has_inline_out = !request->only_counts && !is_placed(json_field(parameters, "out"));
    served->plan.key.target = call->connection->target;
    return true;
}

void served_request_fini(struct served_request *served)
{
    for (int i = 0; i < MAX_INPUTS; i++)
        text_fini(&served->inline_inputs[i]);
}
