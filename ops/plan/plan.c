#include "ops/plan/plan.h"

#include "base/fpu.h"
#include "ops/plan/admit.h"
#include "ops/plan/axes.h"
#include "ops/plan/result.h"

static void input_term(const struct request *request, int index, struct term *term)
{
    const struct input *input = &request->inputs[index];
    if (input->kind == INPUT_SCALAR)
        *term = (struct term){ .kind = TERM_SCALAR, .is_rank_0 = true, .scalar = &input->scalar };
    else
        *term = (struct term){ input->kind == INPUT_SET ? TERM_SET : TERM_INPUT, input->view.dtype,
                               index, input->view.shape.rank == 0 };
}

static void attr_term(const struct attr_value *value, struct term *term)
{
    if (value && value->kind == VALUE_SCALAR)
        *term = (struct term){ .kind = TERM_SCALAR, .is_rank_0 = true, .scalar = &value->scalar };
    else
        term->kind = TERM_ABSENT;
}

#define KIND(name) (1U << TERM_##name)

/* `letter` is one of `struct op`'s, or 0 for an attribute. */
static bool check_argument(const struct term *term, char letter, const char *name,
                           struct error *err)
{
    static const char *const kinds[] = {
        [TERM_ABSENT] = "nothing",         [TERM_SCALAR] = "a scalar",    [TERM_INPUT] = "a tensor",
        [TERM_NODE] = "a computed tensor", [TERM_SET] = "a prepared set", [TERM_LIST] = "a list",
    };
    static const struct {
        unsigned kinds;
        const char *words;
    } wanted['t' + 1] = {
        [0] = { KIND(SCALAR) | KIND(ABSENT), "a scalar" },
        ['s'] = { KIND(SCALAR), "a scalar" },
        ['t'] = { KIND(INPUT) | KIND(NODE), "a tensor" },
        ['a'] = { KIND(INPUT) | KIND(NODE) | KIND(SCALAR), "a tensor or a scalar" },
        ['n'] = { KIND(INPUT), "an input tensor" },
        ['m'] = { KIND(INPUT) | KIND(SCALAR) | KIND(SET) | KIND(LIST),
                  "an input, a scalar or a list" },
    };
    return wanted[(int)letter].kinds >> term->kind & 1 ||
           fail(err, ERR_ARGUMENT, "%s must be %s, not %s", name, wanted[(int)letter].words,
                kinds[term->kind]);
}

static bool lower_operator(struct builder *b, struct term *result, struct error *err)
{
    const struct request *request = b->request;
    const struct record *record = request->record;
    const struct op *op = record->op;
    struct term args[MAX_OP_ARGS];
    int i = 0;
    for (; i < record->n_inputs; i++) {
        input_term(request, i, &args[i]);
        if (!check_argument(&args[i], op->inputs[i], record->input_names[i], err))
            return false;
    }
    for (; i < MAX_OP_ARGS && op->arg_names[i]; i++)
        attr_term(record_get_attr(record, request->attrs, op->arg_names[i]), &args[i]);
    return op->lower(b, op, args, result, err);
}

static bool lower_call(struct builder *b, const struct step *step, const struct term *terms,
                       struct term *result, struct error *err)
{
    const struct op *op = step->call.op;
    struct term args[MAX_OP_ARGS];
    for (int i = 0, n_inputs = (int)strlen(op->inputs); i < op_n_args(op); i++) {
        args[i] = step->call.args[i] == NO_STEP ? (struct term){ TERM_ABSENT }
                                                : terms[step->call.args[i]];
        if (!check_argument(&args[i], i < n_inputs ? op->inputs[i] : 0, op->arg_names[i], err))
            return false;
    }
    return op->lower(b, op, args, result, err);
}

static bool lower_step(struct builder *b, int index, struct term *terms, struct error *err)
{
    const struct request *request = b->request;
    const struct expression *expression = request->record->compute;
    const struct step *step = &expression->steps[index];
    struct term *term = &terms[index];
    term->kind = TERM_ABSENT;
    int n_inputs = request->record->n_inputs;
    if (step->kind == STEP_NAME && step->name < n_inputs)
        input_term(request, step->name, term);
    else if (step->kind == STEP_NAME && request->attrs[step->name - n_inputs].kind != VALUE_SCALAR)
        return fail(err, ERR_ARGUMENT, "attribute %s %s",
                    request->record->attrs[step->name - n_inputs].name,
                    request->attrs[step->name - n_inputs].kind == VALUE_TEXT
                        ? "is text, and expressions have none"
                        : "has no value");
    else if (step->kind == STEP_NAME)
        attr_term(&request->attrs[step->name - n_inputs], term);
    else if (step->kind == STEP_LITERAL)
        *term = (struct term){ .kind = TERM_SCALAR, .is_rank_0 = true, .scalar = &step->literal };
    else if (step->kind == STEP_LIST)
        *term = (struct term){ .kind = TERM_LIST, .dtype = step->list.dtype, .list = step };
    else if (!lower_call(b, step, terms, term, err))
        return false;

    bool is_last = index == expression->n_steps - 1;
    if (term->kind == TERM_SINK && !is_last)
        return fail(err, ERR_ARGUMENT, "%s can only be the outermost operation",
                    step->call.op->function);
    if (is_last && term->kind != TERM_SINK &&
        !(check_argument(term, 'a', "the result", err) && builder_load(b, term, err)))
        return false;
    return !b->is_full || fail(err, ERR_LIMIT,
                               "the expression is too large for one kernel, which has at most %d "
                               "operands and %d nodes",
                               MAX_OPERANDS - 1, MAX_NODES);
}

static NOT_INLINED bool lower_expression(struct builder *b, struct term *result, struct error *err)
{
    const struct expression *expression = b->request->record->compute;
    struct term terms[MAX_STEPS];
    struct scalar spares[MAX_STEPS];
    bool ok = true;
    for (int i = 0; ok && i < expression->n_steps; i++) {
        b->spare = &spares[i];
        ok = lower_step(b, i, terms, err);
        if (ok)
            *result = terms[i];
        else
            error_prefix(err, "column %d: ", expression->steps[i].column);
    }
    b->spare = NULL;
    return ok;
}

static HOT_PATH NOT_INLINED bool build(struct plan *plan, const struct request *request,
                                       struct error *err)
{
    const struct record *record = request->record;
    if (!record_is_runnable(record))
        return fail(err, ERR_OPERATOR, "the record names no kernel that this version can run");
    struct builder b;
    struct term result = { TERM_ABSENT };
    builder_init(&b, request, plan);
    if (!record_check_attrs(record, request->attrs, err) ||
        ((record->compute || record->constant_inputs) && !admit_inputs(&b, err)) ||
        !(record->compute ? lower_expression(&b, &result, err)
                          : lower_operator(&b, &result, err)) ||
        !result_plan(&b, &result, err))
        return false;
    return layout_plan(&b, err);
}

bool plan_make(struct plan *plan, const struct request *request, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    return build(plan, request, err) || request_fail(request, NULL, err);
}

void plan_addresses(const struct request *request, struct addresses *addresses)
{
    addresses->stream = NULL;
    addresses->out = request->has_out ? request->out.data : NULL;
    for (int i = 0; i < request->record->n_inputs; i++) {
        const struct input *input = &request->inputs[i];
        if (input->kind == INPUT_SET)
            addresses->inputs[i].set = input->set;
        else if (input->kind == INPUT_TENSOR)
            addresses->inputs[i].data = input->view.data;
    }
}

/* With a tensor for each input, and a value for each attribute that has none. */
static bool try_row(const struct record *record, const struct dtype_row *row, enum rules rules,
                    struct error *err)
{
    struct request request;
    struct plan plan;
    request_init(&request, record, (size_t)record->n_slots, rules, err);
    request.is_trial = true;
    for (int i = 0; i < record->n_inputs; i++) {
        request.inputs[i].kind = INPUT_TENSOR;
        view_init(&request.inputs[i].view, row->inputs[i], 1, &(int64_t){ 1 }, NULL, err);
    }
    for (int i = 0; i < record->n_attrs; i++) {
        if (request.attrs[i].kind != VALUE_UNSET)
            continue;
        enum attr_type type = record->attrs[i].type;
        request.attrs[i].kind = type == ATTR_STRING ? VALUE_TEXT : VALUE_SCALAR;
        request.attrs[i].scalar = type == ATTR_FLOAT ? scalar_real(1)
                                  : type == ATTR_INT ? scalar_integer(1)
                                                     : scalar_bool(true);
    }
    return build(&plan, &request, err);
}

static bool check_row_formats(const struct record *record, const struct dtype_row *row,
                              struct error *err)
{
    for (int i = 0;
         i <= record->n_inputs && record->pattern == PATTERN_NONE && !record->is_dynamic_format;
         i++)
        if (!format_is_runnable(row->formats[i]))
            return fail(err, ERR_DTYPE, "no kernel runs on %s", format_name(row->formats[i]));
    return true;
}

/* The rules can differ on a result's dtype, and a record need suit only one framework. */
bool plan_check_record(const struct record *record, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    if (record->n_rows == 0)
        return fail(err, ERR_DTYPE, "dtype_format has no rows");
    for (int i = 0; i < record->n_rows; i++) {
        const struct dtype_row *row = &record->rows[i];
        struct record one_row = *record;
        one_row.rows += i;
        one_row.n_rows = 1;
        struct error unused;
        if (row->output == N_DTYPES || memchr(row->inputs, N_DTYPES, (size_t)record->n_inputs))
            error_set(err, ERR_DTYPE, "a dtype is not one of the 13 that kernels have");
        else if (check_row_formats(record, row, err) &&
                 (try_row(&one_row, row, RULES_NUMPY, err) ||
                  try_row(&one_row, row, RULES_TORCH, &unused)))
            continue;
        error_prefix(err, "with row %d of dtype_format: ", i);
        return false;
    }
    return true;
}
