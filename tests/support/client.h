/* The C tests' client of the daemon that the environment names. */
#pragma once

#include <opkiln.h>
#include <string.h>

#include "check.h"

/* With a client in `client` for the length of the test. */
int run_client_tests(const struct test *tests, int n_tests, int argc, char **argv);
extern opkiln_client *client;

#define CHECK_OK(call) CHECK_THAT((call) == OPKILN_OK, "%s: %s", #call, opkiln_last_error())

#define CHECK_REFUSED(call, status, words)                                                         \
    CHECK_THAT((call) == (status) && strstr(opkiln_last_error(), words),                           \
               "%s did not give %s with '%s'; the last error is: %s", #call, #status, words,       \
               opkiln_last_error())

/* A request whose inputs last as long as the enclosing block. */
#define REQUEST(op, out, ...)                                                                      \
    ((opkiln_request)OPKILN_REQUEST(                                                               \
        op, ((opkiln_value[]){ __VA_ARGS__ }),                                                     \
        sizeof((opkiln_value[]){ __VA_ARGS__ }) / sizeof(opkiln_value), out))

/* An expression's, whose inputs are named a, b, c and d. */
#define EXPRESSION(text, out, ...)                                                                 \
    ((opkiln_request)OPKILN_EXPRESSION(                                                            \
        text, ((const char *[]){ "a", "b", "c", "d" }), ((opkiln_value[]){ __VA_ARGS__ }),         \
        sizeof((opkiln_value[]){ __VA_ARGS__ }) / sizeof(opkiln_value), out))

static inline void run_under(opkiln_rules rules, opkiln_request request)
{
    request.rules = rules;
    CHECK_OK(opkiln_run(client, &request));
}

/* A counter of `opkiln status`. */
long daemon_counter(const char *name);
