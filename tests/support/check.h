/* The harness of the C tests. pytest lists each program's tests and runs them one a process, with a
 * daemon named in the environment (test_c_programs.py). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct test {
    const char *name;
    void (*run)(void);
};

#define TEST(function) { #function, function }
#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* With no argument, prints the tests' names. With a name, runs that test, and fails if it left an
 * fd open. */
int run_tests(const struct test *tests, int n_tests, int argc, char **argv);

/* What the test is working on, for the message of a failure. */
void describe_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void check_failed(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define CHECK_THAT(condition, ...)                                                                 \
    ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)

/* The same sequence in every run. One thread. */
uint64_t random_bits(void);
