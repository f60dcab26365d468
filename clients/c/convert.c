#include "clients/c/convert.h"

#include "clients/c/device.h"
#include "clients/c/records.h"
#include "clients/c/sets.h"
#include "clients/c/tensor.h"
#include "ops/expr/parse.h"
#include "ops/plan/expand.h"

#include <inttypes.h>

static bool convert_scalar(const opkiln_value *value, struct scalar *scalar, struct error *err)
{
    switch (value->kind) {
    case OPKILN_VALUE_BOOL:
        scalar->kind = KIND_BOOL;
        scalar->integer = value->as.i != 0;
        return true;
    case OPKILN_VALUE_INT:
    case OPKILN_VALUE_UINT:
        scalar->kind = KIND_INTEGER;
        scalar->integer = value->kind == OPKILN_VALUE_INT ? (wide_int)value->as.i : value->as.u;
        return true;
    case OPKILN_VALUE_FLOAT:
        scalar->kind = KIND_FLOAT;
        scalar->real = value->as.f;
        return true;
    case OPKILN_VALUE_COLUMN:
        return fail(err, ERR_ARGUMENT,
                    "a column can only be an input of the functions of opkiln_arrow.h");
    default:
        return fail(err, ERR_ARGUMENT, "a value of kind %d cannot go here", (int)value->kind);
    }
}

static bool convert_input(const opkiln_client *client, const opkiln_value *value,
                          const char *reshape_type, enum needs needs, struct input *input,
                          struct error *err)
{
    if (value->kind == OPKILN_VALUE_TENSOR) {
        input->kind = INPUT_TENSOR;
        return convert_tensor(value->as.tensor, reshape_type, needs == NEEDS_DATA, &input->view,
                              err);
    }
    if (value->kind != OPKILN_VALUE_SET) {
        input->kind = INPUT_SCALAR;
        return convert_scalar(value, &input->scalar, err);
    }
    opkiln_set *set = value->as.set;
    if (!require(set, err))
        return false;
    input->kind = INPUT_SET;
    input->set = &set->set;
    input->view = set->set.members;
    return set->client == client || fail(err, ERR_ARGUMENT, "the set is another client's");
}

bool convert_operands(const opkiln_client *client, struct request *request,
                      const opkiln_value *inputs, const opkiln_tensor *out, enum needs needs,
                      struct error *err)
{
    if (request->program->n_inputs && !require(inputs, err))
        return request_fail(request, NULL, err);
    bool is_on_cpu = true;
    for (int i = 0; i < request_n_values(request); i++) {
        struct input spare, *input = request_value(request, i, &spare);
        input->is_absent = false;
        if (!(inputs[i].kind == OPKILN_VALUE_NONE
                  ? request_leave_out(request, i, input, err)
                  : convert_input(client, &inputs[i], request_value_reshape_type(request, i), needs,
                                  input, err)) ||
            (input == &spare && !request_value_to_attr(request, i, input, err)))
            return request_fail(request, request_value_name(request, i), err);
        is_on_cpu &=
            input->kind != INPUT_TENSOR || device_is_cpu(device_of_tensor(inputs[i].as.tensor));
    }
    request->has_outs = out && needs != NEEDS_INPUTS_ONLY;
    request->only_counts = !out && needs == NEEDS_DATA;
    for (int i = 0; request->has_outs && i < request->program->n_outputs; i++) {
        if (!convert_tensor(tensor_at(out, i), request_output_reshape_type(request, i),
                            needs == NEEDS_DATA, &request->outs[i], err))
            return request_fail(request, request->program->output_names[i], err);
        is_on_cpu &= device_is_cpu(device_of_tensor(tensor_at(out, i)));
    }
    return is_on_cpu || device_settle(request, inputs, out, err);
}

static bool check_n_outs(const opkiln_request *given, const struct request *request,
                         enum needs needs, struct error *err)
{
    size_t n_outs = added_field(given, n_outs) ?: 1;
    bool matters = needs == NEEDS_DATA || (given->out && needs != NEEDS_INPUTS_ONLY);
    return n_outs == (size_t)request->program->n_outputs || !matters ||
           fail(err, ERR_ARGUMENT, "%s: it has %d output%s, but n_outs is %zu",
                request->program->name, request->program->n_outputs,
                request->program->n_outputs == 1 ? "" : "s", added_field(given, n_outs));
}

static bool convert_attr(struct request *request, const opkiln_attr *attr, struct error *err)
{
    struct attr_value value = { .kind = VALUE_SCALAR };
    if (attr->value.kind == OPKILN_VALUE_STRING)
        value = (struct attr_value){ .kind = VALUE_TEXT, .text = attr->value.as.string };
    return require(attr->name, err) &&
           (value.kind == VALUE_TEXT ? require(attr->value.as.string, err)
                                     : convert_scalar(&attr->value, &value.scalar, err)) &&
           request_set_attr(request, attr->name, value, err);
}

bool check_request(const opkiln_request *request, struct error *err)
{
    if (!require(request, err) || !check_struct(request, opkiln_request, err) ||
        (!request->expression && !require(request->op, err)) ||
        (request->expression && request->n_inputs && !require(request->names, err)) ||
        (request->n_attrs && !require(request->attrs, err)))
        return false;
    if (request->expression && (request->op || request->catalog))
        return fail(err, ERR_ARGUMENT, "a request with an expression has no op and no catalog");
    if (request->expression && added_field(request, backend))
        return fail(err, ERR_ARGUMENT, "an expression has no record, and so no backend");
    if (request->flags & ~(unsigned)(OPKILN_SERVED | OPKILN_STATIC_SHAPE | OPKILN_NO_SPIN))
        return fail(err, ERR_ARGUMENT, "the request has unknown flags %#x", request->flags);
    if ((unsigned)request->rules >= N_RULES)
        return fail(err, ERR_ARGUMENT, "%d is not a set of rules", (int)request->rules);
    int64_t threads = added_field(request, threads);
    if (threads < 0 || threads > MAX_THREADS)
        return fail(err, ERR_ARGUMENT, "threads must be from 0 to %d, not %" PRId64, MAX_THREADS,
                    threads);
    return true;
}

bool begin_request(opkiln_client *client, const opkiln_request *given, enum needs needs,
                   struct checked *checked, struct error *err)
{
    struct request *request = &checked->request;
    checked->entry = NULL;
    request_storage_init(&checked->storage);
    if (!require(client, err) || !check_request(given, err))
        return false;
    if (given->expression) {
        if (!program_of_expression(&checked->storage.program, given->expression, given->names,
                                   given->n_inputs, err))
            return false;
        request_of_program(request, &checked->storage.program, (enum rules)given->rules);
        return true;
    }
    struct record_name name = record_name_of(given, needs);
    const struct cached_record *entry = checked->entry = records_get(client, &name, err);
    if (!entry || !request_of_record(request, &checked->storage, entry->record, given->n_inputs,
                                     (enum rules)given->rules, err))
        return false;
    request->catalog = entry->name.catalog;
    request->imply_type = entry->name.backend;
    request->is_dynamic = entry->name.is_dynamic;
    return true;
}

HOT_PATH bool convert_request(opkiln_client *client, const opkiln_request *given, enum needs needs,
                              struct checked *checked, struct error *err)
{
    struct request *request = &checked->request;
    if (!begin_request(client, given, needs, checked, err) ||
        !check_n_outs(given, request, needs, err) ||
        !convert_operands(client, request, given->inputs, given->out, needs, err))
        return false;
    request->static_shape = given->flags & OPKILN_STATIC_SHAPE;
    request->n_threads = (int)added_field(given, threads);
    for (uint32_t i = 0; i < given->n_attrs; i++)
        if (!convert_attr(request, &given->attrs[i], err))
            return request_fail(request, NULL, err);
    if (needs == NEEDS_INPUTS_ONLY)
        return true;
    if (!request_expand(request, &checked->storage, err))
        return false;
    const char *target = added_field(given, target);
    if (target && needs != NEEDS_TARGET)
        return fail(err, ERR_ARGUMENT,
                    "a request with a target can be explained or warmed, but not run");
    if (target)
        return device_name_target(request, target, err);
    return request->device.backend == BACKEND_CPU || device_find_target(request, given->flags, err);
}
