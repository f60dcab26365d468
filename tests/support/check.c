#include "check.h"

#include <dirent.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char current_case[512];

void describe_case(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(current_case, sizeof current_case, format, args);
    va_end(args);
}

void check_failed(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, args);
    fprintf(stderr, "\n%s\n", current_case);
    va_end(args);
    _exit(EXIT_FAILURE);
}

/* A kernel that touches a guard page has no symbols to say which it is. */
static void name_the_case(int number)
{
    if (write(STDERR_FILENO, current_case, strlen(current_case)) >= 0)
        signal(number, SIG_DFL);
}

uint64_t random_bits(void)
{
    static uint64_t state = 0x6f706b696c6e;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static int count_fds(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    int n = 0;
    while (readdir(folder))
        n++;
    closedir(folder);
    return n;
}

int run_tests(const struct test *tests, int n_tests, int argc, char **argv)
{
    for (int i = 0; i < n_tests; i++) {
        if (argc < 2) {
            puts(tests[i].name);
        } else if (strcmp(argv[1], tests[i].name) == 0) {
            signal(SIGSEGV, name_the_case);
            int n_fds = count_fds();
            tests[i].run();
            /* NVIDIA's driver opens files as it goes, and keeps them. */
            if (!getenv("DRIVER_KEEPS_FDS"))
                CHECK_THAT(count_fds() == n_fds, "%d fds were left open", count_fds() - n_fds);
            return EXIT_SUCCESS;
        }
    }
    CHECK_THAT(argc < 2, "there is no test %s", argv[1]);
    return EXIT_SUCCESS;
}
