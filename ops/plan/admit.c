#include "ops/plan/admit.h"

static const struct view *input_view(const struct request *request, int index)
{
    return request->inputs[index].kind == INPUT_SCALAR ? NULL : &request->inputs[index].view;
}

/* A scalar has the dtype that promotion gave it. In a user's expression it has none, and fits any
 * row. */
static struct dtype_row wanted_row(const struct builder *b, enum dtype output)
{
    struct dtype_row row = { .output = output };
    for (int i = 0; i < b->request->record->n_inputs; i++) {
        const struct view *view = input_view(b->request, i);
        row.inputs[i] = view                          ? view->dtype
                        : b->request->record->compute ? DTYPE_NONE
                                                      : b->promoted.inputs[i];
    }
    return row;
}

NOT_INLINED bool admit_inputs(struct builder *b, struct error *err)
{
    const struct record *record = b->request->record;
    for (int i = 0; i < record->n_inputs; i++)
        if (record->constant_inputs >> i & 1 && b->request->inputs[i].kind == INPUT_TENSOR &&
            !b->request->is_trial)
            return fail(err, ERR_ARGUMENT,
                        "%s has value_depend, so it must be a constant: a scalar or a prepared set",
                        record->input_names[i]);
    if (!record->compute || record->n_rows <= 0)
        return true;
    struct dtype_row wanted = wanted_row(b, b->request->out.dtype);
    b->plan->row = record_admit(record, &wanted, err);
    return b->plan->row >= 0;
}

NOT_INLINED bool admit_has_row(const struct builder *b, enum dtype output)
{
    struct dtype_row wanted = wanted_row(b, output);
    struct error none;
    return record_admit(b->request->record, &wanted, &none) >= 0;
}

/* The operands' formats, the output's last. */
struct formats_used {
    int n;
    int of[MAX_INPUTS + 1];
    struct shape shapes[MAX_INPUTS + 1];
};

enum { ANY_FORMAT = -1 };

static bool row_has_formats(const struct dtype_row *row, const struct formats_used *used)
{
    for (int i = 0; i < used->n; i++)
        if (used->of[i] != ANY_FORMAT && !format_is_same(used->of[i], row->formats[i]))
            return false;
    return true;
}

static void append_formats(const struct formats_used *used, const uint8_t *of_row,
                           struct error *err)
{
    for (int i = 0; i < used->n; i++) {
        int format = of_row ? of_row[i] : used->of[i];
        error_append(err, "%s%s",
                     i == 0            ? "("
                     : i + 1 < used->n ? ", "
                                       : " -> ",
                     format == ANY_FORMAT ? "any" : format_name(format));
    }
    error_append(err, ")");
}

static bool find_row(struct builder *b, const struct dtype_row *wanted,
                     const struct formats_used *used, struct error *err)
{
    const struct record *record = b->request->record;
    for (int i = b->plan->row; i < record->n_rows; i++) {
        if (row_has_dtypes(record, &record->rows[i], wanted) &&
            row_has_formats(&record->rows[i], used)) {
            b->plan->row = i;
            return true;
        }
    }
    error_set(err, ERR_DTYPE, "no row has the formats ");
    append_formats(used, NULL, err);
    error_append(err, "; with these dtypes it takes");
    for (int i = b->plan->row; i < record->n_rows; i++) {
        if (row_has_dtypes(record, &record->rows[i], wanted)) {
            error_append(err, " ");
            append_formats(used, record->rows[i].formats, err);
        }
    }
    return false;
}

/* A pattern gives all the operands one format, but for the scalars of a broadcast. */
static bool check_pattern(const struct record *record, struct formats_used *used, struct error *err)
{
    if (record->pattern == PATTERN_FORMAT_AGNOSTIC && record->n_inputs != 1)
        return fail(err, ERR_ARGUMENT, "formatAgnostic takes exactly one input, not %d",
                    record->n_inputs);
    int common = FORMAT_ND;
    for (int i = used->n - 1; i >= 0; i--)
        if (used->of[i] != ANY_FORMAT && !format_is_plain(used->of[i]))
            common = used->of[i];
    struct pattern_call call = { .n_inputs = record->n_inputs, .shapes = used->shapes };
    if (!pattern_offers(record->pattern, common, &call, err))
        return false;
    for (int i = 0; i < used->n; i++) {
        int offered = (int)pattern_operand_format(record->pattern, common, &used->shapes[i]);
        if (used->of[i] == ANY_FORMAT)
            used->of[i] = offered;
        if (!format_is_same(used->of[i], offered))
            return fail(err, ERR_DTYPE, "%s is %s, but beside %s the pattern %s makes it %s",
                        i < record->n_inputs ? record->input_names[i] : record->output_name,
                        format_name(used->of[i]), format_name(common),
                        pattern_names[record->pattern], format_name(offered));
    }
    return true;
}

/* Our `check_supported`. All else that it could refuse, lowering has. */
static bool check_ranks(const struct record *record, const struct formats_used *used,
                        struct error *err)
{
    for (int i = 0; i < used->n; i++) {
        if (format_would_pad(used->of[i], &used->shapes[i]))
            return fail(err, ERR_SHAPE,
                        "with need_check_supported, %s needs rank %zu to be %s, not shape %s",
                        i < record->n_inputs ? record->input_names[i] : record->output_name,
                        strlen(formats[used->of[i]].logical_axes), format_name(used->of[i]),
                        shape_text(&used->shapes[i]).chars);
    }
    return true;
}

NOT_INLINED bool admit_operands(struct builder *b, enum dtype dtype, int *format, struct error *err)
{
    const struct request *request = b->request;
    const struct record *record = request->record;
    struct dtype_row wanted = record->promotes ? b->promoted : wanted_row(b, dtype);
    if (record->n_rows > 0 || !record->is_dynamic_format) {
        b->plan->row = record_admit(record, &wanted, err);
        if (b->plan->row < 0)
            return false;
    }
    if (request->is_trial)
        return true;

    struct formats_used used; /* clearing it would take longer than all the rest */
    used.n = record->n_inputs + 1;
    for (int i = 0; i < record->n_inputs; i++) {
        bool is_tensor = request->inputs[i].kind == INPUT_TENSOR;
        used.of[i] = is_tensor ? request->inputs[i].view.format : ANY_FORMAT;
        used.shapes[i] = is_tensor ? request->inputs[i].view.shape : (struct shape){ 0 };
    }
    int *out = &used.of[record->n_inputs];
    *out =
        request->has_out || request->out.format || b->has_stated_format || record->is_dynamic_format
            ? *format
            : ANY_FORMAT;
    used.shapes[record->n_inputs] = b->shape;

    /* Our `op_select_format` offers every format that a view can have, in any mix. */
    if (!record->is_dynamic_format &&
        !(record->pattern != PATTERN_NONE ? check_pattern(record, &used, err)
                                          : find_row(b, &wanted, &used, err)))
        return false;
    if (*out == ANY_FORMAT)
        *out = record->rows[b->plan->row].formats[record->n_inputs];
    if (*out >= N_FORMATS)
        return fail(err, ERR_DTYPE, "the row's output has a format that no kernel writes");
    *format = *out;
    return !record->need_check_supported || check_ranks(record, &used, err);
}
