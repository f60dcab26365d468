#include "ops/plan/survey.h"

#include "ops/plan/builder.h"
#include "ops/plan/lower.h"
#include "ops/plan/phase_writer.h"
#include "ops/plan/result.h"

static void find_live_steps(struct survey *survey)
{
    const struct program *program = survey->program;
    for (int i = 0; i < program->n_outputs; i++)
        survey->facts[program->outputs[i]].is_live = true;
    for (int i = program->n_steps - 1; i >= 0; i--) {
        const struct step *step = &program->steps[i];
        for (int k = 0;
             survey->facts[i].is_live && step->kind == STEP_CALL && k < MAX_PRIMITIVE_ARGS; k++)
            if (step->call.args[k] != NO_STEP)
                survey->facts[step->call.args[k]].is_live = true;
    }
}

static void survey_input(struct fact *fact, const struct input *input)
{
    if (input->kind == INPUT_SCALAR) {
        fact->kind = FACT_SCALAR;
        fact->scalar = input->scalar;
    } else if (input->kind == INPUT_TENSOR) {
        fact->kind = FACT_TENSOR;
        fact->dtype = input->view.dtype;
        fact->shape = fact->domain = input->view.shape;
    }
}

static bool lacks_row_length(const struct step *step)
{
    return step->kind == STEP_CALL && step->call.primitive->lowering == LOWER_UNPACKBITS &&
           step->call.args[1] == NO_STEP;
}

static void find_waiting_steps(struct survey *survey)
{
    for (int i = 0; i < survey->program->n_steps; i++) {
        const struct step *step = &survey->program->steps[i];
        survey->facts[i].waits = lacks_row_length(step);
        for (int k = 0; step->kind == STEP_CALL && k < MAX_PRIMITIVE_ARGS; k++)
            if (step->call.args[k] != NO_STEP)
                survey->facts[i].waits |= survey->facts[step->call.args[k]].waits;
    }
}

/* The argument in that place, if a live step that waits broadcasts it; or NO_STEP. */
static int broadcast_arg(const struct survey *survey, int index, int place)
{
    const struct step *step = &survey->program->steps[index];
    return survey->facts[index].is_live && survey->facts[index].waits &&
                   primitive_broadcasts(step->call.primitive, place)
               ? step->call.args[place]
               : NO_STEP;
}

static int64_t row_length(const struct survey *survey, int index)
{
    const struct fact *fact = &survey->facts[index];
    if (fact->waits)
        return survey_role(survey, index) == ROLE_ELEMENTWISE ? fact->n_cols : 1;
    return fact->shape.rank ? fact->shape.extents[fact->shape.rank - 1] : 1;
}

/* Rows of bits are as long as those of the tensors that they are broadcast with. A length goes
 * forward to the step where the two meet, and from there back to the bits. */
static void find_row_lengths(struct survey *survey)
{
    struct fact *facts = survey->facts;
    for (int i = 0; i < survey->program->n_steps; i++) {
        facts[i].n_cols = 1;
        for (int k = 0; k <= REDUCED_CENTRE && facts[i].n_cols == 1; k++)
            if (broadcast_arg(survey, i, k) != NO_STEP)
                facts[i].n_cols = row_length(survey, broadcast_arg(survey, i, k));
    }
    for (int i = survey->program->n_steps - 1; i >= 0; i--) {
        for (int k = 0; k <= REDUCED_CENTRE; k++) {
            int arg = broadcast_arg(survey, i, k);
            if (arg != NO_STEP && survey_role(survey, arg) == ROLE_ELEMENTWISE &&
                facts[arg].n_cols == 1)
                facts[arg].n_cols = facts[i].n_cols;
        }
    }
}

/* A bool that is computed may take a node to become a number, where one that is loaded does not. */
static struct usage usage_of(const struct builder *b)
{
    const struct plan *plan = b->plan;
    struct usage usage = { .n_steps = b->request->program->n_steps,
                           .n_scalars = b->n_scalars,
                           .n_sets = plan->n_sets };
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        bool is_packed = node->op == NODE_LOAD && node->dtype == DTYPE_MASK;
        usage.n_nodes += node->op != NODE_LOAD || node->dtype == DTYPE_BOOL || is_packed;
        usage.n_operands += is_packed;
        usage.n_folds += node_is_fold(node);
        usage.cost += node_function_cost(node);
    }
    return usage;
}

static bool survey_step(struct survey *survey, int index, struct phase *scratch, struct error *err)
{
    struct fact *fact = &survey->facts[index];
    struct builder b;
    phase_of_step(scratch, survey, index);
    builder_init(&b, &scratch->request, &scratch->plan);
    if (!lower_program(&b, err))
        return false;
    if (!results_propose(&b, err) || !results_settle(&b, err))
        return program_fail(survey->program, survey->program->steps[index].column, err);

    const struct proposal *proposal = &b.proposals[0];
    fact->kind = proposal->is_scalar ? FACT_SCALAR : FACT_TENSOR;
    if (proposal->is_scalar)
        fact->scalar = proposal->scalar;
    fact->dtype = proposal->dtype;
    fact->is_any_dtype = proposal->is_any_dtype;
    fact->shape = scratch->plan.outputs[0].result.shape;
    fact->domain = scratch->plan.shape;
    fact->reduced = scratch->plan.reduced;
    fact->usage = usage_of(&b);
    survey->has_folds |= b.has_folds;
    fact->refusal = b.refusal.message;
    return true;
}

static bool check_not_compressed(const struct survey *survey, int index, struct error *err)
{
    const struct step *steps = survey->program->steps;
    FOR_TENSOR_ARGS (arg, survey, index)
        if (survey_role(survey, arg) == ROLE_COMPRESSES)
            return fail(err, ERR_ARGUMENT,
                        "%s can only be a result, since its length depends on the data; compute "
                        "first and select last, or reduce with where=",
                        steps[arg].call.primitive->function) ||
                   program_fail(survey->program, steps[arg].column, err);
    return true;
}

static bool survey_calls(struct survey *survey, bool waits, struct phase *scratch,
                         struct error *err)
{
    for (int i = 0; i < survey->program->n_steps; i++)
        if (survey->facts[i].is_live && survey->facts[i].waits == waits &&
            survey->program->steps[i].kind == STEP_CALL &&
            !(check_not_compressed(survey, i, err) && survey_step(survey, i, scratch, err)))
            return false;
    return true;
}

static bool survey_steps(struct survey *survey, struct error *err)
{
    const struct program *program = survey->program;
    AUTO_FREE struct phase *scratch = malloc(sizeof *scratch);
    if (!scratch)
        return fail_memory(err);
    for (int i = 0; i < program->n_steps; i++)
        if (program->steps[i].kind == STEP_INPUT)
            survey_input(&survey->facts[i], &survey->request->inputs[program->steps[i].index]);
    find_waiting_steps(survey);
    if (!survey_calls(survey, false, scratch, err))
        return false;
    find_row_lengths(survey);
    return survey_calls(survey, true, scratch, err);
}

struct survey *survey_new(const struct request *request, struct error *err)
{
    const struct program *program = request->program;
    AUTO_FREE struct survey *survey =
        calloc(1, sizeof *survey + (size_t)program->n_steps * sizeof *survey->facts);
    if (!survey) {
        (void)fail_memory(err);
        return NULL;
    }
    survey->request = request;
    survey->program = program;
    const struct step *first = &program->steps[program->outputs[0]];
    survey->counts_alone = program->n_outputs == 1 && first->kind == STEP_CALL &&
                           first->call.primitive->role == ROLE_REDUCES && step_only_counts(first);
    find_live_steps(survey);
    return survey_steps(survey, err) ? take(survey) : NULL;
}
