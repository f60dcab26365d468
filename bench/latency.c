/* What is too quick to time from Python. Prints one figure a line, in nanoseconds, for latency.py.
 *
 *     latency calls [ROUNDS]     warm calls on 64 elements, and a bare socket's round trip
 *     latency first OP DTYPE     from opening a client to the end of its first run
 */
#include <opkiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timing.h"

enum { N = 64, MAX_ROUNDS = 101, MESSAGE_BYTES = 256 };

#define EVEN_LANES INT64_C(0x5555555555555555)

static opkiln_client *client;
static opkiln_plan *plan;
static const int64_t shape[] = { N };
static opkiln_tensor x, y, bits;
static opkiln_value inputs[3];
static opkiln_request request;
static int echo;

static void check(opkiln_status status)
{
    if (status != OPKILN_OK)
        require(false, opkiln_last_error());
}

static void call_local(void)
{
    request.flags = 0;
    check(opkiln_run(client, &request));
}

static void call_prepared(void)
{
    check(opkiln_plan_run(plan, inputs, &y, NULL));
}

static void call_expression(void)
{
    static const char *const names[] = { "x", "low" };
    check(opkiln_run(client, &(opkiln_request)OPKILN_EXPRESSION("(x >= low) & ~isnan(x)", names,
                                                                inputs, 2, &y)));
}

static void call_served(void)
{
    request.flags = OPKILN_SERVED;
    check(opkiln_run(client, &request));
}

/* Two repeats of 64 lanes, both over the same elements. */
static void call_compare_scalar(const char *mask_name, int64_t mask)
{
    const opkiln_attr attrs[] = { { "cmp_mode", opkiln_string("GE") },
                                  { "repeat_times", opkiln_int(2) },
                                  { "src_rep_stride", opkiln_int(0) },
                                  { mask_name, opkiln_int(mask) } };
    opkiln_request repeats = OPKILN_REQUEST("CompareScalar", inputs, 2, &bits);
    repeats.attrs = attrs;
    repeats.n_attrs = sizeof attrs / sizeof *attrs;
    check(opkiln_run(client, &repeats));
}

static void call_repeats(void)
{
    call_compare_scalar("mask", 60);
}

static void call_bitwise_repeats(void)
{
    call_compare_scalar("mask_low", EVEN_LANES);
}

static void call_echo(void)
{
    static char message[MESSAGE_BYTES];
    require(write(echo, message, sizeof message) > 0 && read(echo, message, sizeof message) > 0,
            "the echo has stopped");
}

static void start_echo(void)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "no socket pair");
    if (fork() == 0) {
        char message[MESSAGE_BYTES];
        close(ends[0]);
        while (read(ends[1], message, sizeof message) > 0 && write(ends[1], message, 32) > 0)
            continue;
        _exit(0);
    }
    close(ends[1]);
    echo = ends[0];
}

/* The best and the median of rounds, in each of which every kind of call has a turn. */
static void time_calls(int n_rounds)
{
    static struct {
        const char *name;
        void (*call)(void);
        int repeats;
        uint64_t lanes; /* those that a repeat compares, or 0 where the result is in `y` */
        double ns[MAX_ROUNDS];
    } cases[] = { { "local", call_local, 20000 },
                  { "prepared", call_prepared, 20000 },
                  { "expression", call_expression, 2000 },
                  { "repeats", call_repeats, 2000, UINT64_MAX >> 4 },
                  { "bitwise_repeats", call_bitwise_repeats, 2000, EVEN_LANES },
                  { "served", call_served, 300 },
                  { "bare", call_echo, 300 } };
    const int n_cases = sizeof cases / sizeof *cases;

    start_echo();
    check(opkiln_open(NULL, &client));
    x = (opkiln_tensor)OPKILN_TENSOR(OPKILN_FLOAT32, NULL, 1, shape);
    y = (opkiln_tensor)OPKILN_TENSOR(OPKILN_BOOL, NULL, 1, shape);
    check(opkiln_alloc(client, N * sizeof(float), &x.data));
    check(opkiln_alloc(client, N, &y.data));
    static uint64_t words[2];
    static const int64_t n_bytes = sizeof words;
    bits = (opkiln_tensor)OPKILN_TENSOR(OPKILN_UINT8, words, 1, &n_bytes);
    for (int i = 0; i < N; i++)
        ((float *)x.data)[i] = (float)i;
    inputs[0] = opkiln_tensor_value(&x);
    inputs[1] = opkiln_float(20.5);
    request = (opkiln_request)OPKILN_REQUEST("GreaterEqual", inputs, 2, &y);
    check(opkiln_prepare(client, &request, &plan));

    for (int turn = 0; turn < n_rounds * n_cases; turn++) {
        int k = turn % n_cases;
        memset(y.data, 0, N);
        memset(words, 0, sizeof words);
        double start = now_ns();
        for (int i = 0; i < cases[k].repeats; i++)
            cases[k].call();
        cases[k].ns[turn / n_cases] = (now_ns() - start) / cases[k].repeats;
        uint64_t expected = cases[k].lanes & UINT64_MAX << 21;
        require(words[0] == expected && words[1] == expected, "wrong bits");
        for (int i = 0; i < N && !cases[k].lanes && cases[k].call != call_echo; i++)
            require(((bool *)y.data)[i] == (i > 20), "a wrong answer");
    }
    for (int k = 0; k < n_cases; k++) {
        qsort(cases[k].ns, (size_t)n_rounds, sizeof(double), by_value);
        printf("%s %.1f\n%s_median %.1f\n", cases[k].name, cases[k].ns[0], cases[k].name,
               cases[k].ns[n_rounds / 2]);
    }
    opkiln_plan_free(plan);
    close(echo);
    wait(NULL);
}

static void time_first_use(const char *op, opkiln_dtype dtype)
{
    static uint64_t zeros[N], out[N];
    bool is_scatter = strcmp(op, "MaskedScatter") == 0;
    opkiln_tensor mask = OPKILN_TENSOR(OPKILN_BOOL, zeros, 1, shape);
    x = (opkiln_tensor)OPKILN_TENSOR(dtype, zeros, 1, shape);
    y = (opkiln_tensor)OPKILN_TENSOR(is_scatter ? dtype : OPKILN_BOOL, out, 1, shape);
    inputs[0] = inputs[2] = opkiln_tensor_value(&x);
    inputs[1] = is_scatter ? opkiln_tensor_value(&mask) : opkiln_int(1);
    request = (opkiln_request)OPKILN_REQUEST(op, inputs, is_scatter ? 3 : 2, &y);

    double start = now_ns();
    check(opkiln_open(NULL, &client));
    call_local();
    printf("first %.0f\n", now_ns() - start);
}

int main(int argc, char **argv)
{
    long n_rounds = argc == 3 ? strtol(argv[2], NULL, 10) : MAX_ROUNDS;
    if (argc == 4 && strcmp(argv[1], "first") == 0)
        time_first_use(argv[2], opkiln_dtype_from_name(argv[3]));
    else if (argc > 1 && argc <= 3 && strcmp(argv[1], "calls") == 0 && n_rounds > 0 &&
             n_rounds <= MAX_ROUNDS)
        time_calls((int)n_rounds);
    else
        require(false, "usage: latency calls [ROUNDS, 1 to 101] | latency first OP DTYPE");
    opkiln_close(client);
    return 0;
}
