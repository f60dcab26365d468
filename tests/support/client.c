#include "client.h"

#include <stdio.h>
#include <stdlib.h>

opkiln_client *client;

static void (*chosen)(void);

static void run_with_client(void)
{
    CHECK_OK(opkiln_open(NULL, &client));
    chosen();
    opkiln_close(client);
}

int run_client_tests(const struct test *tests, int n_tests, int argc, char **argv)
{
    for (int i = 0; i < n_tests && argc > 1; i++) {
        if (strcmp(argv[1], tests[i].name) == 0) {
            chosen = tests[i].run;
            return run_tests(&(struct test){ argv[1], run_with_client }, 1, argc, argv);
        }
    }
    return run_tests(tests, n_tests, argc, argv);
}

struct counter {
    char key[64];
    long value;
};

static void read_counter(void *context, const char *json)
{
    struct counter *counter = context;
    const char *at = strstr(json, counter->key);
    CHECK(at);
    counter->value = strtol(at + strlen(counter->key), NULL, 10);
}

long daemon_counter(const char *name)
{
    struct counter counter = { .value = -1 };
    snprintf(counter.key, sizeof counter.key, "\"%s\":", name);
    CHECK_OK(opkiln_call(client, "GetStatus", NULL, read_counter, &counter));
    return counter.value;
}
