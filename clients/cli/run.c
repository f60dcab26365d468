/* opkiln run, and opkiln eval */
#include "invocation.h"
#include "output.h"
#include "save.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static double read_float(opkiln_dtype dtype, uint64_t bits)
{
    if (dtype == OPKILN_FLOAT16) {
        int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
        double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                      : exponent     ? (double)((int64_t)(1024 + fraction) << exponent) / (1 << 25)
                                     : (double)fraction / (1 << 24);
        return bits >> 15 ? -size : size;
    }
    double wide;
    float narrow;
    uint32_t word = (uint32_t)(dtype == OPKILN_BFLOAT16 ? bits << 16 : bits);
    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &word, sizeof narrow);
    return dtype == OPKILN_FLOAT64 ? wide : narrow;
}

/* Whether `near` rounds to the float that has these bits. */
static bool rounds_to(opkiln_dtype dtype, uint64_t bits, double near)
{
    double value = read_float(dtype, bits);
    if (dtype == OPKILN_FLOAT64 || near == value)
        return near == value;
    /* The gap towards zero is the smaller one, and it is finite. */
    return 2 * fabs(near - value) < fabs(value - read_float(dtype, bits - 1));
}

/* With as few digits as tell it from its neighbours, and so that it reads as a float again. */
static void print_float(opkiln_dtype dtype, uint64_t bits)
{
    double value = read_float(dtype, bits);
    char text[32] = "nan";
    for (int n_digits = 1; !isnan(value) && n_digits <= 17; n_digits++) {
        snprintf(text, sizeof text, "%.*g", n_digits, value);
        if (rounds_to(dtype, bits, strtod(text, NULL)))
            break;
    }
    if (strstr(text, "e+") && fabs(value) < 1e16)
        snprintf(text, sizeof text, "%.0f", strtod(text, NULL));
    printf("%s%s\n", text, strpbrk(text, ".en") ? "" : ".0");
}

static void print_scalar(const struct npy *array)
{
    uint64_t bits = 0; /* little-endian, like the host */
    size_t size = opkiln_dtype_size(array->dtype), n_spare = 64 - 8 * size;
    memcpy(&bits, array->data, size);
    if (array->dtype == OPKILN_BOOL)
        puts(bits ? "true" : "false");
    else if (array->dtype >= OPKILN_FLOAT16)
        print_float(array->dtype, bits);
    else if (array->dtype >= OPKILN_UINT8)
        printf("%" PRIu64 "\n", bits);
    else
        printf("%" PRId64 "\n", (int64_t)(bits << n_spare) >> n_spare);
}

/* Finds each output's file. The paths stay NULL where the outputs are to be printed. */
static enum exit_status choose_paths(const struct invocation *invocation,
                                     const struct arguments *args, const char **paths)
{
    int n = (int)invocation->request.n_outs, n_named = 0;
    const struct operand *first = invocation->outs[0];
    if (args->options[OPT_IN_PLACE] && args->n_outputs == n - 1) {
        if (first->has_more)
            return complain("replacing %s would lose the bytes after its array; use -o",
                            first->path);
        paths[n_named++] = first->path;
    }
    /* For a single output, the last -o wins, as with any other option. */
    for (int i = n == 1 && args->n_outputs ? args->n_outputs - 1 : 0; i < args->n_outputs; i++)
        paths[n_named++] = args->outputs[i];

    bool are_scalars = !args->options[OPT_IN_PLACE];
    for (int i = 0; i < n; i++)
        are_scalars &= invocation->outs[i]->array.rank == 0;
    if (n_named == 0 && n == 1 && !are_scalars)
        return wrong_usage(args->command, "%s needs -o FILE or --in-place", args->command->name);
    if (n_named != n && (n_named || !are_scalars))
        return wrong_usage(args->command, "there %s %d output%s, and each needs one -o FILE",
                           n == 1 ? "is" : "are", n, n == 1 ? "" : "s");
    for (int i = 0; i < n_named; i++)
        if (strcmp(paths[i], "-") == 0 && isatty(STDOUT_FILENO))
            return wrong_usage(args->command,
                               "a .npy file is not for a terminal; redirect the output");
    return EXIT_DONE;
}

static enum exit_status run_invocation(struct invocation *invocation, const struct arguments *args)
{
    const char *paths[OPKILN_MAX_OUTPUTS] = { NULL };
    struct npy *arrays[OPKILN_MAX_OUTPUTS];
    int n = (int)invocation->request.n_outs;
    enum exit_status status = choose_paths(invocation, args, paths);
    if (status == EXIT_DONE)
        status = invocation_check(invocation,
                                  opkiln_run(invocation->loader.client, &invocation->request));
    if (status != EXIT_DONE)
        return status;
    for (int i = 0; i < n; i++) {
        arrays[i] = &invocation->outs[i]->array;
        if (!paths[i])
            print_scalar(arrays[i]);
    }
    return paths[0] ? save_all(paths, arrays, n) : EXIT_DONE;
}

static enum exit_status run_request(opkiln_client *client, const struct arguments *args,
                                    bool is_expression)
{
    struct invocation invocation;
    enum exit_status status = invocation_init(&invocation, client, args, is_expression, true);
    if (status == EXIT_DONE)
        status = run_invocation(&invocation, args);
    invocation_fini(&invocation);
    return status;
}

enum exit_status command_run(opkiln_client *client, const struct arguments *args)
{
    return run_request(client, args, false);
}

enum exit_status command_eval(opkiln_client *client, const struct arguments *args)
{
    return run_request(client, args, true);
}
