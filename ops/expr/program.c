#include "ops/expr/program.h"

#include <string.h>

void program_init(struct program *program, const char *name)
{
    program->name = name;
    program->text = NULL;
    program->n_inputs = program->n_attrs = program->n_outputs = program->n_steps = 0;
    program->output_names[0] = "out";
}

struct step step_call(const struct primitive *primitive, int column)
{
    struct step step = { STEP_CALL, column, .call.primitive = primitive };
    memset(step.call.args, NO_STEP, sizeof step.call.args);
    return step;
}

COLD bool step_fail(int column, struct error *err)
{
    if (column)
        error_prefix(err, "column %d: ", column);
    return false;
}

static uint8_t add_step(struct program *program, struct step step)
{
    program->steps[program->n_steps] = step;
    return (uint8_t)program->n_steps++;
}

void program_call(struct program *program, const struct primitive *primitive)
{
    struct step call = step_call(primitive, 0);
    for (int i = 0; i < program->n_inputs; i++)
        call.call.args[i] = add_step(program, (struct step){ STEP_INPUT, .index = i });
    for (int i = program->n_inputs; i < primitive_n_args(primitive); i++)
        for (int k = 0; k < program->n_attrs && call.call.args[i] == NO_STEP; k++)
            if (strcmp(program->attr_names[k], primitive->arg_names[i]) == 0)
                call.call.args[i] = add_step(program, (struct step){ STEP_OPTION, .index = k });
    program->outputs[program->n_outputs++] = add_step(program, call);
}
