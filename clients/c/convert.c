#include "clients/c/convert.h"

#include "clients/c/sets.h"
#include "runtime/cpu/pool.h"

#include <inttypes.h>

bool convert_tensor(const opkiln_tensor *tensor, const char *reshape_type, enum needs needs,
                    struct view *view, struct error *err)
{
    if (!require(tensor, err) || !check_struct(tensor, opkiln_tensor, err))
        return false;
    if (tensor->rank < 0 || tensor->rank > MAX_RANK)
        return fail(err, ERR_LIMIT, "rank %" PRId64 " is outside 0 to %d", tensor->rank, MAX_RANK);
    if (tensor->rank && !tensor->shape)
        return fail(err, ERR_ARGUMENT, "the shape is NULL");
    if (!view_init(view, (int)tensor->dtype, (int)tensor->rank, tensor->shape, tensor->strides,
                   err))
        return false;
    if (tensor->format && !memchr(tensor->reshape_type, '\0', sizeof tensor->reshape_type))
        return fail(err, ERR_ARGUMENT, "the reshape_type has no NUL");
    if (tensor->format && !view_state_format(view, (int)tensor->format, tensor->strides,
                                             tensor->reshape_type, reshape_type, err))
        return false;
    if (needs == NEEDS_DATA && *view->reshape_type && !*tensor->reshape_type && !tensor->capacity &&
        view->n_elems && view->shape.rank < 4 && view->format != FORMAT_FRACTAL_NZ)
        return fail(err, ERR_ARGUMENT,
                    "it takes the record's reshape_type '%s', so state that, or its capacity",
                    view->reshape_type);
    if (tensor->capacity && !view_check_bounds(view, tensor->offset, tensor->capacity, err))
        return false;
    if (tensor->data)
        view->data = (char *)tensor->data + tensor->offset;
    else if (needs == NEEDS_DATA && view->n_elems)
        return fail(err, ERR_ARGUMENT, "the data is NULL");
    return true;
}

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
        return convert_tensor(value->as.tensor, reshape_type, needs, &input->view, err);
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
    const struct record *record = request->record;
    if (record->n_inputs && !require(inputs, err))
        return request_fail(request, NULL, err);
    for (int i = 0; i < record->n_slots; i++) {
        struct input spare, *input = request_input(request, i, &spare);
        if (!convert_input(client, &inputs[i], request_reshape_type(request, i), needs, input,
                           err) ||
            (input == &spare && !request_input_to_attr(request, i, input, err)))
            return request_fail(request, request_input_name(request, i), err);
    }
    request->has_out = out && needs != NEEDS_INPUTS_ONLY;
    request->only_counts = !out && needs == NEEDS_DATA;
    if (request->has_out &&
        !convert_tensor(out, record->reshape_types[record->n_inputs], needs, &request->out, err))
        return request_fail(request, record->output_name, err);
    return true;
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

static bool check_request(const opkiln_request *request, struct error *err)
{
    if (!require(request, err) || !check_struct(request, opkiln_request, err) ||
        (!request->expression && !require(request->op, err)) ||
        (request->expression && request->n_inputs && !require(request->names, err)) ||
        (request->n_attrs && !require(request->attrs, err)))
        return false;
    if (request->expression && (request->op || request->catalog))
        return fail(err, ERR_ARGUMENT, "a request with an expression has no op and no catalog");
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

static const struct record *find_record(opkiln_client *client, const opkiln_request *given,
                                        enum needs needs, struct checked *checked,
                                        struct error *err)
{
    struct record_name name = { given->op, given->catalog,
                                needs == NEEDS_PLAN && !(given->flags & OPKILN_STATIC_SHAPE) };
    checked->entry = given->expression ? NULL : records_get(client, &name, err);
    if (!given->expression)
        return checked->entry ? checked->entry->record : NULL;
    return lone_expression_init(&checked->lone, given->expression, given->names, given->n_inputs,
                                err)
               ? &checked->lone.record
               : NULL;
}

HOT_PATH bool convert_request(opkiln_client *client, const opkiln_request *given, enum needs needs,
                              struct checked *checked, struct error *err)
{
    if (!require(client, err) || !check_request(given, err))
        return false;
    struct request *request = &checked->request;
    const struct record *record = find_record(client, given, needs, checked, err);
    if (!record || !request_init(request, record, given->n_inputs, (enum rules)given->rules, err) ||
        !convert_operands(client, request, given->inputs, given->out, needs, err))
        return false;
    if (checked->entry) {
        request->catalog = checked->entry->name.catalog;
        request->is_dynamic = checked->entry->name.is_dynamic;
    }
    request->static_shape = given->flags & OPKILN_STATIC_SHAPE;
    request->n_threads = (int)added_field(given, threads);
    for (uint32_t i = 0; i < given->n_attrs; i++)
        if (!convert_attr(request, &given->attrs[i], err))
            return request_fail(request, NULL, err);
    return true;
}
