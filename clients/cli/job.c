#include "job.h"

#include "output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_served(const struct job *job)
{
    return job->request.flags & OPKILN_SERVED;
}

/* Makes the operand's tensor, and where the job needs data, the room for it. */
static enum exit_status place(struct job *job, struct operand *operand)
{
    struct npy *array = &operand->array;
    size_t size;
    if (!npy_size(array, &size))
        return complain("the shape of %s overflows, at 2^63 bytes or more", operand->path);
    if (job->needs_data && is_served(job) && opkiln_alloc(job->client, size, &array->data))
        return complain("%s: %s", operand->path, opkiln_last_error());
    if (job->needs_data && !is_served(job)) {
        array->data = malloc(size + 1);
        if (!array->data)
            return complain("%s: cannot allocate %zu bytes", operand->path, size);
    }

    operand->tensor =
        (opkiln_tensor)OPKILN_TENSOR(array->dtype, array->data, array->rank, array->shape);
    if (array->is_fortran) {
        int64_t stride = (int64_t)opkiln_dtype_size(array->dtype);
        for (int axis = 0; axis < array->rank; stride *= array->shape[axis++])
            operand->strides[axis] = stride;
        operand->tensor.strides = operand->strides;
    }
    return EXIT_DONE;
}

/* Reads `float32[2,3]`. */
static bool parse_description(const char *word, struct npy *array)
{
    char name[16];
    size_t length = strcspn(word, "[");
    snprintf(name, sizeof name, "%.*s", (int)length, word);
    *array = (struct npy){ .dtype = opkiln_dtype_from_name(name) };
    if (!array->dtype || !word[length])
        return false;
    char *at = (char *)word + length + 1;
    while (*at >= '0' && *at <= '9' && array->rank < NPY_MAX_RANK) {
        array->shape[array->rank++] = strtoll(at, &at, 10);
        at += strspn(at, ", ");
    }
    return strcmp(at, "]") == 0;
}

static enum exit_status load_file(struct job *job, struct operand *operand)
{
    bool is_stdin = strcmp(operand->path, "-") == 0;
    const char *name = is_stdin ? "standard input" : operand->path;
    FILE *stream = is_stdin ? stdin : fopen(operand->path, "rb");
    if (!stream)
        return complain("cannot open %s: %s", name, strerror(errno));

    bool ok = npy_read_header(stream, name, &operand->array) && place(job, operand) == EXIT_DONE &&
              (!job->needs_data || npy_read_data(stream, name, &operand->array));
    if (!is_stdin) {
        /* numpy.save can append arrays to a file, and numpy.load too reads only the first. */
        operand->has_more = ok && job->needs_data && fgetc(stream) != EOF;
        if (operand->has_more)
            complain("warning: %s has more bytes after its array, which are not read", name);
        fclose(stream);
    }
    return ok ? EXIT_DONE : EXIT_REFUSED;
}

static enum exit_status read_input(struct job *job, const char *word, int index)
{
    struct operand *operand = &job->operands[index];
    if (opkiln_parse_scalar(word, &job->inputs[index]) == OPKILN_OK)
        return EXIT_DONE;
    bool looks_numeric = word[strspn(word, "0123456789+-.,_eE ")] == '\0' && strcmp(word, "-") != 0;
    if (looks_numeric && access(word, F_OK) != 0)
        return complain("%s", opkiln_last_error());

    operand->path = word;
    job->inputs[index] = opkiln_tensor_value(&operand->tensor);
    if (!job->needs_data && parse_description(word, &operand->array))
        return place(job, operand);
    return load_file(job, operand);
}

static enum exit_status read_options(struct job *job, const struct arguments *args)
{
    const struct command *command = args->command;
    opkiln_request *request = &job->request;
    request->flags = (args->options[OPT_SERVED] ? OPKILN_SERVED : 0) |
                     (args->options[OPT_STATIC] ? OPKILN_STATIC_SHAPE : 0);

    const char *rules = args->options[OPT_RULES];
    if (rules && strcmp(rules, "torch") == 0)
        request->rules = OPKILN_RULES_TORCH;
    else if (rules && strcmp(rules, "numpy") != 0)
        return wrong_usage(command, "--rules is numpy or torch, not '%s'", rules);

    const char *dtype = args->options[OPT_OUT_DTYPE];
    if (dtype && !opkiln_dtype_from_name(dtype))
        return wrong_usage(
            command,
            "--out-dtype is bool, int8 to int64, uint8 to uint64, float16 to float64 "
            "or bfloat16, not '%s'",
            dtype);
    if (dtype && args->options[OPT_IN_PLACE])
        return wrong_usage(command,
                           "--in-place keeps the input's dtype, so --out-dtype cannot apply");

    for (int i = 0; i < args->n_attrs; i++) {
        char *equals = strchr(args->attrs[i], '=');
        if (!equals)
            return wrong_usage(command, "--attr takes NAME=VALUE, not '%s'", args->attrs[i]);
        *equals = '\0';
        job->attrs[request->n_attrs++] = (opkiln_attr){ args->attrs[i], opkiln_string(equals + 1) };
    }
    request->attrs = job->attrs;
    return EXIT_DONE;
}

static enum exit_status choose_output(struct job *job, const struct arguments *args)
{
    struct npy *result = &job->result.array;
    result->rank = NPY_MAX_RANK;
    if (check(
            opkiln_infer(job->client, &job->request, &result->dtype, &result->rank, result->shape)))
        return EXIT_REFUSED;

    if (args->options[OPT_IN_PLACE]) {
        job->out = &job->operands[0];
        if (!job->out->path)
            return wrong_usage(args->command, "--in-place needs a tensor as the first input");
        return EXIT_DONE;
    }
    if (args->options[OPT_OUT_DTYPE])
        result->dtype = opkiln_dtype_from_name(args->options[OPT_OUT_DTYPE]);
    job->out = &job->result;
    job->result.path = "the result";
    return place(job, &job->result);
}

enum exit_status job_init(struct job *job, opkiln_client *client, const struct arguments *args,
                          bool needs_data)
{
    int n_inputs = args->n_words - 1;
    *job = (struct job){ .client = client, .needs_data = needs_data };
    job->operands = must(calloc((size_t)n_inputs + 1, sizeof *job->operands));
    job->inputs = must(calloc((size_t)n_inputs + 1, sizeof *job->inputs));
    job->attrs = must(calloc((size_t)args->n_attrs + 1, sizeof *job->attrs));
    job->request =
        (opkiln_request)OPKILN_REQUEST(args->words[0], job->inputs, (size_t)n_inputs, NULL);

    enum exit_status status = read_options(job, args);
    for (int i = 0; i < n_inputs && status == EXIT_DONE; i++)
        status = read_input(job, args->words[i + 1], i);
    if (status == EXIT_DONE)
        status = choose_output(job, args);
    if (status == EXIT_DONE)
        job->request.out = &job->out->tensor;
    return status;
}

void job_fini(struct job *job)
{
    if (!is_served(job)) { /* shared memory goes with the client */
        for (size_t i = 0; i < job->request.n_inputs; i++)
            free(job->operands[i].array.data);
        free(job->result.array.data);
    }
    free(job->operands);
    free(job->inputs);
    free(job->attrs);
}
