#include "invocation.h"

#include "output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum exit_status invocation_check(const struct invocation *invocation, opkiln_status status)
{
    static const char start[] = "expression: column ";
    const char *text = invocation->request.expression, *message = opkiln_last_error();
    enum exit_status outcome = check(status);
    if (outcome == EXIT_DONE || !text || strncmp(message, start, sizeof start - 1) != 0)
        return outcome;
    char *line = must(strdup(text));
    for (char *c = line; *c; c++) /* each must take one column */
        if (*c == '\t' || *c == '\n' || *c == '\r')
            *c = ' ';
    fputs("  ", stderr);
    print_escaped(stderr, line);
    fprintf(stderr, "\n  %*s\n", (int)strtol(message + sizeof start - 1, NULL, 10), "^");
    free(line);
    return outcome;
}

static enum exit_status read_input(struct invocation *invocation, const struct arguments *args,
                                   int index)
{
    char *word = args->words[index + 1];
    if (invocation->request.expression) {
        char *equals = strchr(word, '=');
        if (!equals)
            return wrong_usage(args->command,
                               "an expression's input is NAME=FILE or NAME=SCALAR, not '%s'", word);
        *equals = '\0';
        invocation->names[index] = word;
        word = equals + 1;
    }
    if (opkiln_parse_scalar(word, &invocation->inputs[index]) == OPKILN_OK)
        return EXIT_DONE;
    bool looks_numeric = word[strspn(word, "0123456789+-.,_eE ")] == '\0' && strcmp(word, "-") != 0;
    if (looks_numeric && access(word, F_OK) != 0)
        return complain("%s", opkiln_last_error());
    invocation->inputs[index] = opkiln_tensor_value(&invocation->operands[index].tensor);
    return operand_load(&invocation->loader, &invocation->operands[index], word);
}

static enum exit_status read_options(struct invocation *invocation, const struct arguments *args)
{
    const struct command *command = args->command;
    opkiln_request *request = &invocation->request;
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
    if ((dtype || args->options[OPT_OUT_FORMAT]) && args->options[OPT_IN_PLACE])
        return wrong_usage(command, "--in-place keeps the input's dtype and format");
    request->catalog = args->options[OPT_CATALOG];

    for (int i = 0; i < args->n_attrs; i++) {
        char *equals = strchr(args->attrs[i], '=');
        if (!equals)
            return wrong_usage(command, "--attr takes NAME=VALUE, not '%s'", args->attrs[i]);
        *equals = '\0';
        invocation->attrs[request->n_attrs++] =
            (opkiln_attr){ args->attrs[i], opkiln_string(equals + 1) };
    }
    request->attrs = invocation->attrs;
    return EXIT_DONE;
}

static enum exit_status describe_result(struct invocation *invocation, const struct arguments *args)
{
    opkiln_tensor *result = &invocation->result.tensor;
    *result = (opkiln_tensor)OPKILN_TENSOR(OPKILN_NO_DTYPE, NULL, 0, NULL);
    result->dtype = opkiln_dtype_from_name(args->options[OPT_OUT_DTYPE]);
    const char *name = args->options[OPT_OUT_FORMAT];
    if (name && opkiln_parse_format(name, &result->format))
        return wrong_usage(args->command, "--out-format: %s", opkiln_last_error());
    bool wants_nd =
        name && result->format == OPKILN_ND; /* the library takes ND to mean any format */
    if (invocation_check(invocation, opkiln_infer(invocation->loader.client, &invocation->request,
                                                  result, invocation->result.shape)))
        return EXIT_REFUSED;
    if (wants_nd)
        result->format = OPKILN_ND;
    return EXIT_DONE;
}

static enum exit_status choose_output(struct invocation *invocation, const struct arguments *args)
{
    enum exit_status status = describe_result(invocation, args);
    if (status != EXIT_DONE)
        return status;
    bool compresses = invocation->result.tensor.rank > 0 && invocation->result.shape[0] < 0;
    if (args->options[OPT_IN_PLACE]) {
        invocation->out = &invocation->operands[0];
        if (compresses)
            return wrong_usage(args->command,
                               "a selection has a length of its own, so it cannot be --in-place");
        return invocation->out->path
                   ? EXIT_DONE
                   : wrong_usage(args->command, "--in-place needs a tensor as the first input");
    }
    /* With no output yet, this only counts. */
    if (compresses && invocation->loader.needs_data &&
        invocation_check(invocation, opkiln_run(invocation->loader.client, &invocation->request)))
        return EXIT_REFUSED;
    if (compresses)
        invocation->result.shape[0] = invocation->count;
    invocation->out = &invocation->result;
    invocation->result.path = must(strdup("the result"));
    return operand_allocate(&invocation->loader, &invocation->result);
}

bool invocation_has_expression(const struct arguments *args)
{
    /* An operator's name has none of these, and an expression without any has named inputs. */
    return strpbrk(args->words[0], "(<>=!&|^~") ||
           (args->n_words > 1 && strchr(args->words[1], '=') && access(args->words[1], F_OK) != 0);
}

enum exit_status invocation_init(struct invocation *invocation, opkiln_client *client,
                                 const struct arguments *args, bool is_expression, bool needs_data)
{
    size_t n_inputs = (size_t)args->n_words - 1;
    *invocation =
        (struct invocation){ .loader = { client, needs_data, args->options[OPT_SERVED] != NULL,
                                         !is_expression } };
    invocation->operands = must(calloc(n_inputs + 1, sizeof *invocation->operands));
    invocation->inputs = must(calloc(n_inputs + 1, sizeof *invocation->inputs));
    invocation->names = must(calloc(n_inputs + 1, sizeof *invocation->names));
    invocation->attrs = must(calloc((size_t)args->n_attrs + 1, sizeof *invocation->attrs));
    if (is_expression)
        invocation->request = (opkiln_request)OPKILN_EXPRESSION(args->words[0], invocation->names,
                                                                invocation->inputs, n_inputs, NULL);
    else
        invocation->request =
            (opkiln_request)OPKILN_REQUEST(args->words[0], invocation->inputs, n_inputs, NULL);
    invocation->request.count = &invocation->count;

    enum exit_status status = read_options(invocation, args);
    for (size_t i = 0; i < n_inputs && status == EXIT_DONE; i++)
        status = read_input(invocation, args, (int)i);
    if (status == EXIT_DONE)
        status = choose_output(invocation, args);
    if (status == EXIT_DONE)
        invocation->request.out = &invocation->out->tensor;
    return status;
}

void invocation_fini(struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->request.n_inputs; i++)
        operand_fini(&invocation->loader, &invocation->operands[i]);
    operand_fini(&invocation->loader, &invocation->result);
    free(invocation->operands);
    free(invocation->inputs);
    free(invocation->names);
    free(invocation->attrs);
}
