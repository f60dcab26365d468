/* opkiln ops select */
#include "output.h"
#include "query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_EXTENTS = 16, MAX_OUT_DTYPES = 256 };

/* An input's text, which `opkiln_described` points into. */
struct input {
    char names[256];
    int64_t shape[MAX_EXTENTS];
};

/* From just inside the bracket. Returns what follows the closing one, or NULL. */
static const char *parse_shape(const char *at, opkiln_described *described, int64_t *shape)
{
    described->rank = 0;
    described->shape = shape;
    for (at += strspn(at, " "); *at != ']'; at += strspn(at, " ")) {
        char *end;
        errno = 0;
        int64_t extent = strtoll(at, &end, 10);
        if (end == at || errno || described->rank == MAX_EXTENTS)
            return NULL;
        shape[described->rank++] = extent;
        at = end + strspn(end, " ");
        if (*at != ',' && *at != ']')
            return NULL;
        at += *at == ',';
    }
    return at + 1;
}

/* Reads `float16/NC1HWC0[2,3]`, and `float16[2,3]/NC1HWC0` too. */
static bool parse_input(const char *word, struct input *input, opkiln_described *described)
{
    *described = (opkiln_described){ .dtype = input->names, .rank = -1 };
    int length = (int)strcspn(word, "[");
    const char *rest = word[length] ? parse_shape(word + length + 1, described, input->shape) : "";
    if (!rest || (*rest && !strchr("/:", *rest)) ||
        snprintf(input->names, sizeof input->names, "%.*s%s", length, word, rest) >=
            (int)sizeof input->names)
        return false;
    char *format = input->names;
    strsep(&format, "/:");
    described->format = format;
    return *input->names && (!format || (*format && !strpbrk(format, "/:[")));
}

static void add_shape(struct table *table, const cJSON *shape)
{
    char *text = shape ? json_text(shape) : NULL;
    table_add(table, "%s", text ? text : "-");
    free(text);
}

static void print_operands(const cJSON *operands)
{
    struct table table = { 0 };
    table_add_headings(&table, "OPERAND|DTYPE|FORMAT|SHAPE|PADDED|DEVICE");
    const cJSON *operand;
    cJSON_ArrayForEach (operand, operands) {
        table_add(&table, "%s%s", cJSON_IsTrue(field(operand, "output")) ? "-> " : "",
                  text_of(field(operand, "name")));
        table_add_json(&table, field(operand, "dtype"));
        table_add_json(&table, field(operand, "format"));
        add_shape(&table, field(operand, "shape"));
        add_shape(&table, field(operand, "padded_shape"));
        add_shape(&table, field(operand, "device_shape"));
    }
    putchar('\n');
    table_print(&table, "");
}

static void print_candidates(const cJSON *candidates)
{
    struct table table = { 0 };
    table_add_headings(&table, "ROW|CELLS|WHY IT LOST");
    const cJSON *candidate;
    cJSON_ArrayForEach (candidate, candidates) {
        const cJSON *lost = field(candidate, "lost");
        table_add_json(&table, field(candidate, "row"));
        table_add_json(&table, field(candidate, "cells"));
        table_add(&table, "%s", lost ? text_of(lost) : "(chosen)");
    }
    putchar('\n');
    table_print(&table, "");
}

static void print_selection(const cJSON *reply)
{
    const cJSON *record = field(reply, "record"), *note;
    const char *pattern = text_of(field(record, "op_pattern"));
    struct table table = { .n_columns = 2 };
    table_add(&table, "record");
    table_add(&table, "%s, %s, %s shape%s%s", text_of(field(record, "op_name")),
              text_of(field(record, "imply_type")),
              cJSON_IsTrue(field(record, "dynamic_shape")) ? "dynamic" : "static",
              *pattern ? ", " : "", pattern);
    table_add(&table, "verdict");
    table_add_json(&table, field(reply, "verdict"));
    cJSON_ArrayForEach (note, field(reply, "notes")) {
        table_add(&table, "note");
        table_add_json(&table, note);
    }
    table_print(&table, "");
    if (cJSON_GetArraySize(field(reply, "operands")))
        print_operands(field(reply, "operands"));
    if (cJSON_GetArraySize(field(reply, "candidates")))
        print_candidates(field(reply, "candidates"));
}

static enum exit_status read_call(const struct arguments *args, struct input *inputs,
                                  opkiln_described *described, opkiln_attr *attrs)
{
    for (int i = 1; i < args->n_words; i++)
        if (!parse_input(args->words[i], &inputs[i - 1], &described[i - 1]))
            return wrong_usage(
                args->command,
                "an input is like float16/NC1HWC0[2,3], with at most %d extents, not '%s'",
                MAX_EXTENTS, args->words[i]);
    for (int i = 0; i < args->n_attrs; i++) {
        char *value = args->attrs[i];
        attrs[i].name = strsep(&value, "=");
        if (!value)
            return wrong_usage(args->command, "--attr takes NAME=VALUE, not '%s'", attrs[i].name);
        attrs[i].value = opkiln_string(value);
    }
    return EXIT_DONE;
}

static enum exit_status ask(opkiln_client *client, const struct arguments *args,
                            const opkiln_described *inputs, const opkiln_attr *attrs)
{
    const char *out_dtypes[MAX_OUT_DTYPES], *wanted = args->options[OPT_OUT_DTYPE];
    opkiln_lookup lookup = { .struct_size = sizeof lookup,
                             .op = args->words[0],
                             .catalog = args->options[OPT_CATALOG],
                             .backend = args->options[OPT_BACKEND],
                             .inputs = inputs,
                             .n_inputs = (size_t)args->n_words - 1,
                             .out_dtypes = out_dtypes,
                             .attrs = attrs,
                             .n_attrs = (size_t)args->n_attrs,
                             .prefer = args->options[OPT_PREFER] };
    char *list = wanted ? must(strdup(wanted)) : NULL;
    for (char *rest = list; rest && lookup.n_out_dtypes < MAX_OUT_DTYPES;)
        out_dtypes[lookup.n_out_dtypes++] = strsep(&rest, ",");
    cJSON *reply = NULL;
    reply = collected(opkiln_ops_select(client, &lookup, collect_reply, &reply), &reply);
    free(list);

    const char *outcome = text_of(field(reply, "outcome"));
    bool is_refusal = strcmp(outcome, "none") == 0 || strcmp(outcome, "conversion") == 0;
    if (is_refusal)
        complain("%s: %s", args->words[0], text_of(field(reply, "verdict")));
    return present(args, reply, NULL, print_selection) == EXIT_DONE && !is_refusal ? EXIT_DONE
                                                                                   : EXIT_REFUSED;
}

enum exit_status command_ops_select(opkiln_client *client, const struct arguments *args)
{
    struct input *inputs = must(calloc((size_t)args->n_words, sizeof *inputs));
    opkiln_described *described = must(calloc((size_t)args->n_words, sizeof *described));
    opkiln_attr *attrs = must(calloc((size_t)args->n_attrs + 1, sizeof *attrs));
    enum exit_status status = read_call(args, inputs, described, attrs);
    if (status == EXIT_DONE)
        status = ask(client, args, described, attrs);
    free(inputs);
    free(described);
    free(attrs);
    return status;
}
