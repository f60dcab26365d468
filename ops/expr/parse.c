/* Recursive descent, with Python's precedence. Each parse_*() adds steps and leaves the last one as
 * its result. */
#include "ops/expr/parse.h"

#include "base/cleanup.h"

#include <string.h>

struct parser {
    struct program *program;
    const char *text;
    struct open_program *open; /* unless NULL, a new name becomes an input */
    int at;
    struct token token; /* the next, not yet used */
    int depth;
    int n_operations;
    int n_items;
    int blamed_column; /* 0 for the next token's */
    struct error *err;
};

static bool parse_comparison(struct parser *p);

static bool advance(struct parser *p)
{
    return token_read(p->text, &p->at, &p->token, p->err);
}

static bool sees(const struct parser *p, const char *symbol)
{
    return p->token.text[0] == symbol[0] && p->token.text[1] == symbol[1];
}

static bool unexpected(struct parser *p, const char *wanted)
{
    static const char *const words[][2] = {
        { "and", "&" }, { "or", "|" }, { "=", "==" }, { "in", "isin(x, set)" }
    };
    if (p->token.kind == TOKEN_END)
        return fail(p->err, ERR_ARGUMENT, "expected %s, but the expression ends", wanted);
    error_set(p->err, ERR_ARGUMENT, "expected %s, not '%s'", wanted, p->token.text);
    for (int i = 0; i < COUNT_OF(words); i++)
        if (strcmp(p->token.text, words[i][0]) == 0)
            error_append(p->err, "; write %s", words[i][1]);
    return false;
}

static bool blame(struct parser *p, int column)
{
    p->blamed_column = column;
    return false;
}

static int last_step(const struct parser *p)
{
    return p->program->n_steps - 1;
}

static bool add_step(struct parser *p, const struct step *step)
{
    p->n_operations += step->kind == STEP_CALL;
    if (p->n_operations > MAX_OPERATIONS || p->program->n_steps == MAX_STEPS)
        return fail(p->err, ERR_LIMIT, "an expression has at most %d operations", MAX_OPERATIONS) ||
               blame(p, step->column);
    p->program->steps[p->program->n_steps++] = *step;
    return true;
}

static bool add_call(struct parser *p, const struct primitive *primitive, int column, int first,
                     int second)
{
    struct step step = step_call(primitive, column);
    step.call.args[0] = first;
    step.call.args[1] = second;
    return add_step(p, &step);
}

static bool parse_literal(struct parser *p, struct scalar *literal)
{
    bool is_negative = sees(p, "-");
    if (is_negative && !advance(p))
        return false;
    if (p->token.kind != TOKEN_LITERAL)
        return unexpected(p, "a number");
    *literal = p->token.literal;
    return (!is_negative || scalar_negate(literal, p->err)) && advance(p);
}

/* As NumPy reads a list: int64, or uint64 if need be, or else float64. */
static void store_items(const struct scalar *items, struct step *step, uint64_t *bits)
{
    bool has_float = false, has_negative = false, has_huge = false;
    for (int i = 0; i < step->list.n_items; i++) {
        has_float |= items[i].kind == KIND_FLOAT;
        has_negative |= items[i].kind != KIND_FLOAT && items[i].integer < 0;
        has_huge |= items[i].kind != KIND_FLOAT && items[i].integer > INT64_MAX;
    }
    has_float |= has_huge && has_negative;
    step->list.dtype = has_float ? DTYPE_FLOAT64 : has_huge ? DTYPE_UINT64 : DTYPE_INT64;
    for (int i = 0; i < step->list.n_items; i++) {
        if (!has_float)
            bits[i] = (uint64_t)items[i].integer;
        else
            bits[i] = float_encode(DTYPE_FLOAT64, scalar_as_double(&items[i]));
    }
}

/* Not inlined, so that its items are on the stack once and not at every level. */
static NOT_INLINED bool parse_list(struct parser *p, const char *close)
{
    struct scalar items[MAX_LIST_ITEMS] = { 0 };
    struct step step = { STEP_LIST, p->token.column, .list.first_item = p->n_items };
    if (!advance(p))
        return false;
    while (!sees(p, close)) {
        if (p->n_items++ == MAX_LIST_ITEMS)
            return fail(p->err, ERR_LIMIT,
                        "an expression's lists have at most %d items; pass a tensor",
                        MAX_LIST_ITEMS);
        if (!parse_literal(p, &items[step.list.n_items++]))
            return false;
        if (!sees(p, close) && !(sees(p, ",") ? advance(p) : unexpected(p, "a comma")))
            return false;
    }
    step.n_chars = p->token.column + 1 - step.column;
    store_items(items, &step, p->program->items + step.list.first_item);
    return add_step(p, &step) && advance(p);
}

/* Whether the next tokens are a name and `=`. */
static bool sees_keyword(const struct parser *p)
{
    const char *next = p->text + p->at + strspn(p->text + p->at, " \t\r\n");
    return p->token.kind == TOKEN_NAME && next[0] == '=' && next[1] != '=';
}

/* Where the next argument goes, or -1. */
static int find_slot(struct parser *p, const struct step *step, int position)
{
    const struct primitive *primitive = step->call.primitive;
    int n_args = primitive_n_args(primitive), slot = position;
    if (sees_keyword(p)) {
        for (slot = 0; slot < n_args && strcmp(primitive->arg_names[slot], p->token.text) != 0;)
            slot++;
        if (slot == n_args || step->call.args[slot] != NO_STEP) {
            error_set(p->err, ERR_ARGUMENT,
                      slot == n_args ? "there is no argument %s in " : "%s is given twice to ",
                      p->token.text);
            primitive_append_usage(primitive, p->err);
            return -1;
        }
        bool skips_name = advance(p);
        return skips_name && advance(p) ? slot : -1;
    }
    if (slot < n_args && step->call.args[slot] == NO_STEP)
        return slot;
    error_set(p->err, ERR_ARGUMENT, "there is no place for this argument in ");
    primitive_append_usage(primitive, p->err);
    return -1;
}

static bool parse_call(struct parser *p, const struct token *name)
{
    const struct primitive *primitive = primitive_find_function(name->text, p->err);
    if (!primitive)
        return blame(p, name->column);
    struct step step = step_call(primitive, name->column);
    if (!advance(p))
        return false;
    for (int position = 0; !sees(p, ")"); position++) {
        int slot = find_slot(p, &step, position);
        if (slot < 0 || !parse_comparison(p))
            return false;
        step.call.args[slot] = last_step(p);
        if (!sees(p, ")") && !(sees(p, ",") ? advance(p) : unexpected(p, "a comma or ')'")))
            return false;
    }
    for (int i = 0; primitive->inputs[i]; i++) {
        if (step.call.args[i] == NO_STEP) {
            error_set(p->err, ERR_ARGUMENT, "%s is missing from ", primitive->arg_names[i]);
            primitive_append_usage(primitive, p->err);
            return false;
        }
    }
    return add_step(p, &step) && advance(p);
}

/* The inputs' names, and then the attributes'. */
static const char *name_at(const struct program *program, int i)
{
    return i < program->n_inputs ? program->input_names[i]
                                 : program->attr_names[i - program->n_inputs];
}

static bool add_name(struct parser *p, const struct token *name)
{
    struct program *program = p->program;
    int n_inputs = program->n_inputs, n_names = n_inputs + program->n_attrs;
    for (int i = 0; i < n_names; i++)
        if (strcmp(name->text, name_at(program, i)) == 0)
            return add_step(p, &(struct step){ i < n_inputs ? STEP_INPUT : STEP_ATTR, name->column,
                                               .index = i < n_inputs ? i : i - n_inputs });
    if (strcmp(name->text, "not") == 0)
        return fail(p->err, ERR_ARGUMENT, "write ~ for not") || blame(p, name->column);
    if (p->open && n_inputs == MAX_INPUTS)
        return fail(p->err, ERR_LIMIT, "an expression has at most %d inputs", MAX_INPUTS) ||
               blame(p, name->column);
    if (p->open) {
        program->input_names[program->n_inputs++] =
            memcpy(p->open->names[n_inputs], name->text, sizeof name->text);
        return add_step(p, &(struct step){ STEP_INPUT, name->column, .index = n_inputs });
    }
    error_set(p->err, ERR_ARGUMENT, "unknown name '%s'; %s", name->text,
              n_names ? "the names are " : "none was given");
    for (int i = 0; i < n_names; i++)
        error_append_item(p->err, i, name_at(program, i));
    return blame(p, name->column);
}

static bool parse_primary(struct parser *p)
{
    struct token first = p->token;
    if (first.kind == TOKEN_LITERAL)
        return add_step(p, &(struct step){ STEP_LITERAL, first.column, (int)strlen(first.text),
                                           .literal = first.literal }) &&
               advance(p);
    if (first.kind == TOKEN_NAME)
        return advance(p) && (sees(p, "(") ? parse_call(p, &first) : add_name(p, &first));
    if (sees(p, "[") || sees(p, "{"))
        return parse_list(p, sees(p, "[") ? "]" : "}");
    if (!sees(p, "("))
        return unexpected(p, "a name, a number or '('");
    return advance(p) && parse_comparison(p) && (sees(p, ")") ? advance(p) : unexpected(p, "')'"));
}

static bool parse_unary(struct parser *p)
{
    if (p->depth++ > MAX_DEPTH)
        return fail(p->err, ERR_LIMIT, "an expression nests at most %d deep", MAX_DEPTH);
    const struct primitive *primitive =
        p->token.kind == TOKEN_SYMBOL ? primitive_find_symbol(p->token.text, BINDS_UNARY) : NULL;
    int column = p->token.column;
    bool ok = primitive ? advance(p) && parse_unary(p) : parse_primary(p);
    p->depth--;
    if (!ok || !primitive)
        return ok;
    struct step *operand = &p->program->steps[last_step(p)];
    if (operand->kind == STEP_LITERAL && primitive->symbol[0] == '-')
        return scalar_negate(&operand->literal, p->err) || blame(p, column);
    return add_call(p, primitive, column, last_step(p), NO_STEP);
}

static const struct primitive *sees_operator(const struct parser *p, enum binding binding)
{
    return p->token.kind == TOKEN_SYMBOL ? primitive_find_symbol(p->token.text, binding) : NULL;
}

static bool parse_binary(struct parser *p, enum binding binding)
{
    if (binding == BINDS_UNARY)
        return parse_unary(p);
    if (!parse_binary(p, binding + 1))
        return false;
    for (const struct primitive *primitive; (primitive = sees_operator(p, binding));) {
        int left = last_step(p), column = p->token.column;
        if (!advance(p) || !parse_binary(p, binding + 1) ||
            !add_call(p, primitive, column, left, last_step(p)))
            return false;
    }
    return true;
}

/* `a < b < c` is `(a < b) & (b < c)`. */
static bool parse_comparison(struct parser *p)
{
    if (!parse_binary(p, BINDS_OR))
        return false;
    int left = last_step(p), chain = NO_STEP;
    for (const struct primitive *primitive; (primitive = sees_operator(p, BINDS_COMPARISON));
         chain = last_step(p)) {
        int column = p->token.column;
        if (!advance(p) || !parse_binary(p, BINDS_OR))
            return false;
        int right = last_step(p);
        if (!add_call(p, primitive, column, left, right) ||
            (chain != NO_STEP &&
             !add_call(p, primitive_find_symbol("&", BINDS_AND), column, chain, last_step(p))))
            return false;
        left = right;
    }
    return true;
}

static bool parse(struct parser *p)
{
    if (strnlen(p->text, MAX_EXPRESSION_BYTES + 1) > MAX_EXPRESSION_BYTES)
        return fail(p->err, ERR_LIMIT, "an expression has at most %d bytes", MAX_EXPRESSION_BYTES);
    if (!advance(p) || !parse_comparison(p) ||
        (p->token.kind != TOKEN_END && !unexpected(p, "an operator")))
        return step_fail(p->blamed_column ?: p->token.column, p->err);
    p->program->text = p->text;
    p->program->outputs[p->program->n_outputs++] = last_step(p);
    return true;
}

static bool check_names(const struct program *program, struct error *err)
{
    for (int i = 0; i < program->n_inputs + program->n_attrs; i++) {
        const char *name = name_at(program, i);
        if (!name || !token_is_name(name))
            return fail(err, ERR_ARGUMENT, "'%.64s' cannot be a name in an expression",
                        name ? name : "");
        for (int other = 0; other < i; other++)
            if (strcmp(name, name_at(program, other)) == 0)
                return fail(err, ERR_ARGUMENT, "the name %s is given twice", name);
    }
    return true;
}

bool program_parse(struct program *program, const char *text, struct error *err)
{
    return check_names(program, err) && parse(&(struct parser){ program, text, .err = err });
}

static bool fail_expression(struct error *err)
{
    error_prefix(err, "expression: ");
    return false;
}

NOT_INLINED bool program_of_expression(struct program *program, const char *text,
                                       const char *const *names, size_t n_names, struct error *err)
{
    if (n_names > MAX_INPUTS)
        return fail(err, ERR_LIMIT, "it has %zu inputs, and the limit is %d", n_names,
                    MAX_INPUTS) ||
               fail_expression(err);
    program_init(program, "expression");
    for (size_t i = 0; i < n_names; i++)
        program->input_names[program->n_inputs++] = names[i];
    return program_parse(program, text, err) || fail_expression(err);
}

bool program_parse_open(struct open_program *open, const char *text, struct error *err)
{
    program_init(&open->program, "expression");
    return parse(&(struct parser){ &open->program, text, open, .err = err }) ||
           fail_expression(err);
}
