/* Runs the phases of a program that has been cut, slice by slice. */
#include "runtime/launches.h"

enum { MIN_UNCACHED_SLICES = 64 };

struct phased_run {
    const struct launches *launches;
    const struct backend *backend;
    const struct cut *cut;
    const struct request *request;
    const struct addresses *addresses; /* the caller's, or `with_copies` */
    int64_t *counts;
    int n_copies;
    void *copies[MAX_INPUTS];
    struct addresses with_copies;
};

/* Where one slice is. */
struct slice {
    const struct phased_run *run;
    int first_plan;
    int64_t index[MAX_RANK];
    char *scratch;
    const struct launch_limits *limits;
};

static char *locate(const struct slice *slice, struct place place)
{
    const struct cut *cut = slice->run->cut;
    if (place.kind == PLACE_TEMPORARY)
        return slice->scratch + cut->temporaries[place.index].offset;
    bool is_input = place.kind == PLACE_INPUT;
    char *data = is_input ? slice->run->addresses->inputs[place.index].data
                          : slice->run->addresses->outs[place.index];
    for (int k = 0; k < cut->slices.rank; k++)
        data += slice->index[k] *
                (is_input ? cut->slices.input_steps : cut->slices.output_steps)[place.index][k];
    return data;
}

static bool run_phase(const struct slice *slice, int number, bool only_checks, struct error *err)
{
    const struct phased_run *run = slice->run;
    const struct phase *phase = &run->cut->phases[slice->first_plan + number];
    const struct loaded_launch *loaded = &run->launches->all[slice->first_plan + number];
    struct addresses addresses;
    char is_refused = false;
    addresses.sequence = NULL;
    addresses.only_checks = only_checks;
    addresses.is_answered = phase->refusal != NULL;
    addresses.is_temporary = !phase->refusal && phase->outputs[0].kind == PLACE_TEMPORARY;
    addresses.is_followed = number > 0 && run->cut->slices.n >= MIN_UNCACHED_SLICES;
    for (int i = 0; i < phase->program.n_inputs; i++) {
        if (phase->request.inputs[i].kind == INPUT_SET)
            addresses.inputs[i].set = run->addresses->inputs[phase->inputs[i].index].set;
        else
            addresses.inputs[i].data = locate(slice, phase->inputs[i]);
    }
    for (int i = 0; i < phase->program.n_outputs; i++)
        addresses.outs[i] = phase->refusal ? &is_refused : locate(slice, phase->outputs[i]);

    int64_t n_true = 0;
    bool ok =
        launch_run(&loaded->launch, atomic_load_explicit(&loaded->kernel, memory_order_relaxed),
                   &addresses, slice->limits, &n_true, err);
    if (plan_compresses(&phase->plan))
        run->counts[phase->outputs[0].index] = n_true;
    if (ok && is_refused)
        return fail(err, ERR_ARGUMENT, "%s", phase->refusal) ||
               program_fail(run->request->program, phase->column, err);
    return ok ||
           (err->code == ERR_SHAPE && program_fail(run->request->program, phase->column, err));
}

/* Every compress is counted, even after one has been found too long, so that the caller can make
 * room for all at once. */
static bool check_sequences(const struct slice *slice, struct error *err)
{
    const struct cut *cut = slice->run->cut;
    bool ok = true;
    struct error later;
    for (int i = cut->first_guarded; i < cut->n_phases; i++)
        if (plan_sink(&cut->phases[i].plan)->sequence != SEQUENCE_NONE)
            ok &= run_phase(slice, i, true, ok ? err : &later);
    return ok;
}

static bool run_slice(const void *context, int64_t number, char *scratch,
                      const struct launch_limits *limits, struct error *err)
{
    const struct phased_run *run = context;
    const struct cut *cut = run->cut;
    struct slice slice; /* no initialiser, which would clear the whole index */
    slice.run = run;
    slice.scratch = scratch;
    slice.limits = limits;
    slice.index[0] = 0;
    for (int k = 0; k < cut->slices.rank; number /= cut->slices.extents[k++])
        slice.index[k] = number % cut->slices.extents[k];
    slice.first_plan = cut->slices.has_longer_last && slice.index[0] == cut->slices.extents[0] - 1
                           ? cut->n_phases
                           : 0;
    for (int i = 0; i < cut->n_phases; i++) {
        if (i == cut->first_guarded && (run->request->only_counts || cut->n_phases > i + 1) &&
            !check_sequences(&slice, err))
            return false;
        if (i == cut->first_guarded && run->request->only_counts)
            return true;
        if (!run_phase(&slice, i, false, err))
            return false;
    }
    return true;
}

/* Overlaps */

static bool is_same_view(const struct phased_run *run, int input, int output,
                         const struct view *out)
{
    const struct view *in = &run->request->inputs[input].view;
    const struct slices *slices = &run->cut->slices;
    return run->addresses->inputs[input].data == run->addresses->outs[output] &&
           dtype_size(in->dtype) == dtype_size(out->dtype) &&
           shape_equal(&in->shape, &out->shape) &&
           memcmp(in->strides, out->strides, (size_t)in->shape.rank * sizeof *in->strides) == 0 &&
           memcmp(slices->input_steps[input], slices->output_steps[output],
                  (size_t)slices->rank * sizeof(int64_t)) == 0;
}

/* Whether the input is read in time, or by a launch that sees to the overlap itself. One that folds
 * does not. */
static bool may_overlap(const struct phased_run *run, int input, int output, const struct view *out)
{
    const struct cut *cut = run->cut;
    int reader = cut->last_readers[input], writer = cut->writers[output];
    return (reader < writer ||
            (reader == writer && !sink_folds(plan_sink(&cut->phases[writer].plan)))) &&
           (cut->slices.n == 1 || is_same_view(run, input, output, out));
}

/* The copy has the input's strides, since the phases were planned for those. */
static NOT_INLINED bool copy_input(struct phased_run *run, int input,
                                   const struct launch_limits *limits, struct error *err)
{
    struct view view = run->request->inputs[input].view;
    view.data = run->addresses->inputs[input].data;
    void *memory = run->backend->copy(&view, limits, err);
    if (!memory)
        return false;
    run->copies[run->n_copies++] = memory;
    if (run->addresses != &run->with_copies)
        run->with_copies = *run->addresses;
    run->addresses = &run->with_copies;
    run->with_copies.inputs[input].data = view.data;
    return true;
}

static bool settle_overlaps(struct phased_run *run, const struct launch_limits *limits,
                            struct error *err)
{
    const struct request *request = run->request;
    const struct pipeline *pipeline = &run->launches->pipeline;
    for (int output = 0; output < request->program->n_outputs && !request->only_counts; output++) {
        const struct view *out = pipeline_output(pipeline, output);
        const char *data = run->addresses->outs[output];
        for (int earlier = 0; earlier < output; earlier++)
            if (!views_are_disjoint(out, data, pipeline_output(pipeline, earlier),
                                    run->addresses->outs[earlier]))
                return fail(err, ERR_ARGUMENT, "outputs %d and %d overlap", earlier, output);
        for (int i = 0; i < request->program->n_inputs; i++)
            if (run->cut->last_readers[i] >= 0 && request->inputs[i].kind == INPUT_TENSOR &&
                spans_overlap(data, out->span, run->addresses->inputs[i].data,
                              request->inputs[i].view.span) &&
                !may_overlap(run, i, output, out) && !copy_input(run, i, limits, err))
                return false;
    }
    return true;
}

bool launches_run_cut(const struct launches *launches, const struct addresses *addresses,
                      const struct launch_limits *limits, int64_t *counts, struct error *err)
{
    const struct cut *cut = launches->pipeline.cut;
    struct phased_run run; /* no initialiser, which would clear all the copies */
    run.launches = launches;
    run.backend = launches->all[0].launch.backend;
    run.cut = cut;
    run.request = launches->pipeline.request;
    run.addresses = addresses;
    run.counts = counts;
    run.n_copies = 0;
    memset(counts, 0, (size_t)run.request->program->n_outputs * sizeof *counts);

    struct slice_task task = { cut->slices.n,      launches->all, cut->n_phases,
                               cut->scratch_bytes, run_slice,     &run };
    bool ok = settle_overlaps(&run, limits, err) && run.backend->run_slices(&task, limits, err);
    while (run.n_copies)
        run.backend->release(run.copies[--run.n_copies], limits);
    return ok;
}
