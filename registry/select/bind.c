#include "registry/select/bind.h"

#include "ops/expr/primitive.h"
#include "ops/record/record.h"
#include "registry/read/canonical.h"

#include <stdarg.h>
#include <stdio.h>

void selection_note(struct selection *selection, const char *format, ...)
{
    char note[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(note, sizeof note, format, args);
    va_end(args);
    text_add_bytes(&selection->notes, note, strlen(note) + 1);
}

static bool has_type(const cJSON *operand, const char *param_type)
{
    return strcmp(tree_string(operand, "param_type"), param_type) == 0;
}

static void add_bound(struct selection *selection, const cJSON *operand, int position,
                      bool is_output, struct described given)
{
    const char *own = tree_string(operand, "reshape_type");
    given.dtype = given.dtype ? canonical_dtype(given.dtype) : NULL;
    given.format =
        given.format && *given.format ? canonical_format(given.format) : formats[FORMAT_ND].name;
    selection->bound[selection->n_bound++] =
        (struct bound){ tree_string(operand, "name"), is_output, position,
                        *own ? own : tree_string(selection->record, "reshape_type"), given };
}

static bool fail_input_count(const cJSON *inputs, int n_given, struct error *err)
{
    error_set(err, ERR_ARGUMENT, "%d input%s not fit its (", n_given,
              n_given == 1 ? " does" : "s do");
    const cJSON *input;
    cJSON_ArrayForEach (input, inputs) {
        error_append_item(err, input != inputs->child, tree_string(input, "name"));
        error_append(err, "%s",
                     has_type(input, "optional")  ? "?"
                     : has_type(input, "dynamic") ? "..."
                                                  : "");
    }
    error_append(err, ")");
    return false;
}

/* Optional inputs may be left off the end, and dynamic ones share any surplus equally. */
static bool bind_inputs(struct selection *selection, struct error *err)
{
    const struct select_call *call = selection->call;
    const cJSON *inputs = tree_get(selection->record, "inputs"), *input;
    int n_operands = 0, n_needed = 0, n_dynamic = 0;
    cJSON_ArrayForEach (input, inputs) {
        n_operands++;
        n_dynamic += has_type(input, "dynamic");
        n_needed = has_type(input, "optional") ? n_needed : n_operands;
    }
    int surplus = (int)max_i64(0, call->n_inputs - n_operands);
    if (call->n_inputs < n_needed || (n_dynamic ? surplus % n_dynamic : surplus))
        return fail_input_count(inputs, call->n_inputs, err);

    int position = 0;
    cJSON_ArrayForEach (input, inputs) {
        int n_taken = 1 + (n_dynamic && has_type(input, "dynamic") ? surplus / n_dynamic : 0);
        while (n_taken-- && selection->n_bound < call->n_inputs)
            add_bound(selection, input, position, false, call->inputs[selection->n_bound]);
        position++;
    }
    return true;
}

/* As shape_broadcast(), where an extent of -1 may turn out to be any. */
static bool widen(struct shape *shape, const struct shape *other)
{
    if (shape_has_unknown_rank(shape) || shape_has_unknown_rank(other)) {
        *shape = (struct shape){ 1, { UNKNOWN_RANK } };
        return true;
    }
    struct shape result = shape->rank >= other->rank ? *shape : *other;
    const struct shape *shorter = shape->rank >= other->rank ? other : shape;
    for (int i = 0; i < shorter->rank; i++) {
        int64_t *extent = &result.extents[result.rank - shorter->rank + i],
                own = shorter->extents[i];
        if (*extent == 1 || (*extent == UNKNOWN_EXTENT && own != 1))
            *extent = own;
        else if (own != 1 && own != UNKNOWN_EXTENT && own != *extent)
            return false;
    }
    *shape = result;
    return true;
}

static void reduce_shape(struct shape *shape, const struct pattern_call *call)
{
    int rank = 0;
    for (int i = 0; i < shape->rank; i++) {
        bool is_reduced = !call->reduced_axes || call->reduced_axes >> i & 1;
        if (!is_reduced || call->keep_dims)
            shape->extents[rank++] = is_reduced ? 1 : shape->extents[i];
    }
    shape->rank = rank;
}

/* A record does not say how its outputs' shapes follow from its inputs'. A pattern does. */
static bool infer_output(const struct selection *selection, const struct pattern_call *pattern_call,
                         struct described *output, struct error *err)
{
    const struct select_call *call = selection->call;
    output->has_shape = selection->pattern != PATTERN_NONE && call->n_inputs > 0;
    for (int i = 0; i < call->n_inputs; i++)
        output->has_shape &= call->inputs[i].has_shape;
    if (!output->has_shape)
        return true;
    output->shape = call->inputs[0].shape;
    for (int i = 1; selection->pattern == PATTERN_BROADCAST && i < call->n_inputs; i++)
        if (!widen(&output->shape, &call->inputs[i].shape))
            return fail(err, ERR_SHAPE, "the shapes %s and %s do not broadcast",
                        shape_text(&output->shape).chars, shape_text(&call->inputs[i].shape).chars);
    if (selection->pattern == PATTERN_REDUCE && !shape_has_unknown_rank(&output->shape))
        reduce_shape(&output->shape, pattern_call);
    return true;
}

static bool bind_outputs(struct selection *selection, const struct pattern_call *pattern_call,
                         struct error *err)
{
    const struct select_call *call = selection->call;
    const cJSON *outputs = tree_get(selection->record, "outputs"), *output;
    if (call->n_out_dtypes > cJSON_GetArraySize(outputs))
        return fail(err, ERR_ARGUMENT, "it has %d outputs, not %d", cJSON_GetArraySize(outputs),
                    call->n_out_dtypes);
    struct described given = { 0 };
    if (!infer_output(selection, pattern_call, &given, err))
        return false;
    int first = cJSON_GetArraySize(tree_get(selection->record, "inputs")), i = 0;
    cJSON_ArrayForEach (output, outputs) {
        given.dtype = i < call->n_out_dtypes ? call->out_dtypes[i] : NULL;
        add_bound(selection, output, first + i++, true, given);
    }
    return true;
}

static const cJSON *find_attr(const struct selection *selection, const char *name)
{
    const cJSON *attr;
    cJSON_ArrayForEach (attr, tree_get(selection->record, "attr"))
        if (strcmp(tree_string(attr, "name"), name) == 0)
            break;
    return attr;
}

/* As a run checks it. */
static bool check_attr_value(const cJSON *attr, const char *text, struct error *err)
{
    const char *allowed = tree_string(attr, "value");
    struct record_attr rule = { .name = tree_string(attr, "name"),
                                .type = attr_type_find(tree_string(attr, "type")),
                                .allowed =
                                    *allowed && strcmp(allowed, "all") != 0 ? allowed : NULL };
    return attr_convert(&rule, &(struct attr_value){ .kind = VALUE_TEXT, .text = text }, err);
}

static bool check_attrs(struct selection *selection, struct error *err)
{
    const cJSON *attrs = tree_get(selection->record, "attr"), *attr, *given;
    cJSON_ArrayForEach (given, selection->call->attrs) {
        attr = find_attr(selection, given->string);
        if (attr && !check_attr_value(attr, tree_text(given), err))
            return false;
        if (attr)
            continue;
        error_set(err, ERR_ARGUMENT, "there is no attribute '%.64s'; it has %s", given->string,
                  cJSON_GetArraySize(attrs) ? "" : "none");
        cJSON_ArrayForEach (attr, attrs)
            error_append_item(err, attr != attrs->child, tree_string(attr, "name"));
        return false;
    }
    cJSON_ArrayForEach (attr, attrs)
        if (has_type(attr, "required") && !*tree_string(attr, "default_value") &&
            !tree_get(selection->call->attrs, tree_string(attr, "name")))
            selection_note(selection, "a call must also give the attribute %s",
                           tree_string(attr, "name"));
    return true;
}

/* The call's value, else the default, else "". */
static const char *attr_text(const struct selection *selection, const char *name)
{
    const cJSON *given = tree_get(selection->call->attrs, name);
    return given ? tree_text(given) : tree_string(find_attr(selection, name), "default_value");
}

static bool read_reduction(const struct selection *selection, struct pattern_call *call,
                           struct error *err)
{
    static const char separators[] = "[](), ";
    const char *keep_dims = attr_text(selection, "keep_dims");
    call->keep_dims = attr_is_allowed("true", keep_dims);
    if (*keep_dims && !call->keep_dims && !attr_is_allowed("false", keep_dims))
        return fail(err, ERR_ARGUMENT, "attribute keep_dims must be true or false, not '%.64s'",
                    keep_dims);
    if (call->n_inputs == 0 || shape_has_unknown_rank(call->shapes))
        return true;
    const char *axes = attr_text(selection, find_attr(selection, "axis") ? "axis" : "axes");
    int rank = call->shapes->rank;
    for (const char *at = axes + strspn(axes, separators); *at; at += strspn(at, separators)) {
        char *end;
        long axis = strtol(at, &end, 10);
        if (end == at || axis < -rank || axis >= rank)
            return fail(err, ERR_ARGUMENT, "'%.64s' is not a list of axes of %s", axes,
                        shape_text(call->shapes).chars);
        call->reduced_axes |= 1U << (axis < 0 ? axis + rank : axis);
        at = end;
    }
    return true;
}

static void note_dynamic_support(struct selection *selection)
{
    const struct select_call *call = selection->call;
    bool has_unknown_rank = false;
    for (int i = 0; i < call->n_inputs; i++)
        has_unknown_rank |=
            call->inputs[i].has_shape && shape_has_unknown_rank(&call->inputs[i].shape);
    if (select_call_is_dynamic(call) && !tree_flag(selection->record, "dynamic_shape"))
        selection_note(
            selection,
            "no record has dynamic_shape, so this one needs every extent at compile time");
    if (has_unknown_rank && !tree_flag(selection->record, "dynamic_rank_support"))
        selection_note(
            selection,
            "the record lacks dynamic_rank_support, so it needs the rank at compile time");
}

/* MindSpore's selection does not look at this, but a run here does. */
static void note_unequal_shapes(struct selection *selection)
{
    const struct select_call *call = selection->call;
    const struct op *op = op_find(tree_string(selection->record, "op_name"));
    const struct shape *first = NULL;
    if (selection->pattern == PATTERN_BROADCAST || select_call_is_dynamic(call) || !op ||
        strlen(op->inputs) != (size_t)call->n_inputs)
        return;
    for (int i = 0; i < call->n_inputs; i++) {
        const struct shape *shape = &call->inputs[i].shape;
        if (!call->inputs[i].has_shape || shape_is_scalar(shape) || !strchr("ta", op->inputs[i]))
            continue;
        if (first && !shape_equal(first, shape))
            selection_note(selection,
                           "a run refuses %s beside %s, since only the op_pattern 'broadcast' lets "
                           "shapes differ",
                           shape_text(shape).chars, shape_text(first).chars);
        first = first ? first : shape;
    }
}

bool bind_call(struct selection *selection, struct pattern_call *call, struct error *err)
{
    int n_outputs = cJSON_GetArraySize(tree_get(selection->record, "outputs"));
    selection->bound =
        calloc((size_t)call->n_inputs + (size_t)n_outputs + 1, sizeof *selection->bound);
    if (!selection->bound)
        return fail_memory(err);
    note_dynamic_support(selection);
    note_unequal_shapes(selection);
    return bind_inputs(selection, err) && check_attrs(selection, err) &&
           (selection->pattern != PATTERN_REDUCE || read_reduction(selection, call, err)) &&
           bind_outputs(selection, call, err);
}
