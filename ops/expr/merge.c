#include "ops/expr/merge.h"

#include "base/cleanup.h"

#include <string.h>

static wide_int literal_bits(const struct scalar *literal)
{
    return literal->kind == KIND_FLOAT ? float_encode(DTYPE_FLOAT64, literal->real)
                                       : literal->integer;
}

static uint64_t step_hash(const struct program *program, const struct step *step)
{
    switch (step->kind) {
    case STEP_LITERAL:
        return (uint64_t)literal_bits(&step->literal);
    case STEP_LIST:
        return step->list.n_items ? program->items[step->list.first_item] : 0;
    case STEP_CALL:
        return (uint64_t)step->call.args[0] << 32 | (uint64_t)step->call.args[1] << 16 |
               (uint64_t)step->call.primitive->variant;
    default:
        return (uint64_t)step->index;
    }
}

static bool are_equal(const struct program *program, const struct step *a, const struct step *b)
{
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case STEP_LITERAL:
        return a->literal.kind == b->literal.kind &&
               literal_bits(&a->literal) == literal_bits(&b->literal);
    case STEP_LIST:
        return a->list.dtype == b->list.dtype && a->list.n_items == b->list.n_items &&
               memcmp(program->items + a->list.first_item, program->items + b->list.first_item,
                      (size_t)a->list.n_items * sizeof *program->items) == 0;
    case STEP_CALL:
        return a->call.primitive == b->call.primitive &&
               memcmp(a->call.args, b->call.args, sizeof a->call.args) == 0;
    default:
        return a->index == b->index;
    }
}

int merge_step(struct merger *merger, struct program *program, struct step *step)
{
    _Static_assert(COUNT_OF(merger->buckets) == 1 << 7, "the shift below keeps 7 bits");
    uint16_t *bucket =
        &merger->buckets[step_hash(program, step) * UINT64_C(0x9e3779b97f4a7c15) >> 57];
    for (int i = *bucket - 1; i >= 0; i = program->steps[i].next_in_bucket - 1) {
        if (!are_equal(program, step, &program->steps[i]))
            continue;
        if (step->kind == STEP_LIST)
            program->n_items = step->list.first_item;
        return i;
    }
    step->next_in_bucket = *bucket;
    int index = program_add_step(program, step);
    if (index != NO_STEP)
        *bucket = (uint16_t)(index + 1);
    return index;
}
