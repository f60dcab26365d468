/* The thread pool, and how many threads a process may use. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/system.h"
#include "runtime/cpu/pool.h"
#include "tests/support/check.h"

enum { N_THREADS = 4 };

struct job {
    atomic_int next, n_done, n_arrived;
    atomic_int tids[N_THREADS];
};

static void take_pieces(void *context, int number)
{
    struct job *job = context;
    CHECK(atomic_exchange(&job->tids[number], gettid()) == 0);
    while (job->next++ < 50)
        job->n_done++;
}

static void *run_jobs(void *unused)
{
    for (int i = 0; i < 5000; i++) {
        struct job job = { 0 };
        pool_run(1 + i % N_THREADS, i % 3, take_pieces, &job);
        CHECK(job.n_done == 50 && job.tids[0] == gettid());
    }
    return unused;
}

static void every_piece_is_done_once_whoever_else_calls(void)
{
    pthread_t other;
    CHECK(pthread_create(&other, NULL, run_jobs, NULL) == 0);
    run_jobs(NULL);
    pthread_join(other, NULL);
}

static void wait_for_all(void *context, int number)
{
    struct job *job = context;
    job->tids[number] = gettid();
    for (job->n_arrived++; job->n_arrived < N_THREADS;)
        sched_yield();
}

static bool is_asleep(int tid)
{
    char path[64], stat[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(stat, sizeof stat, file));
    fclose(file);
    return strstr(stat, ") S ") != NULL;
}

/* A failure is a test that never ends, and the harness has a limit for that. */
static void threads_sleep_when_idle_and_all_wake_again(void)
{
    for (int i = 0; i < 50; i++) {
        struct job job = { 0 };
        pool_run(N_THREADS, i % 2, wait_for_all, &job);
        CHECK(i % 2 || !pool_is_in_burst());
        for (int number = 1; number < N_THREADS && i % 5; number++)
            while (!is_asleep(job.tids[number]))
                sched_yield();
    }
}

#ifndef __SANITIZE_THREAD__ /* which ends a child that starts threads */
static void fork_from_the_job(void *context, int number)
{
    wait_for_all(context, number);
    if (number != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        pool_run(N_THREADS, false, wait_for_all, &(struct job){ 0 });
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* The child's copy of the pool is taken, and counts threads that are not there. */
static void a_child_forked_during_a_job_gets_threads_of_its_own(void)
{
    pool_run(N_THREADS, false, fork_from_the_job, &(struct job){ 0 });
}
#endif

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void the_tightest_quota_of_the_control_groups_holds(void)
{
    const char *scratch = getenv("OPKILN_STATE_DIR");
    CHECK(scratch && chdir(scratch) == 0);
    static const char *const folders[] = { "fs", "fs/a", "fs/a/b", "fs/cpu", "fs/cpu/c" };
    for (int i = 0; i < LENGTH(folders); i++)
        CHECK(mkdir(folders[i], 0700) == 0);
    CHECK(cgroup_cpu_limit("groups", "fs") == 0);

    put("groups", "0::/a/b\n");
    put("fs/a/b/cpu.max", "max 100000\n");
    CHECK(cgroup_cpu_limit("groups", "fs") == 0);
    put("fs/a/cpu.max", "250000 100000\n");
    CHECK(cgroup_cpu_limit("groups", "fs") == 3);
    put("fs/a/b/cpu.max", "800000 100000\n");
    CHECK(cgroup_cpu_limit("groups", "fs") == 3);
    put("fs/cpu.max", "1000 100000\n");
    CHECK(cgroup_cpu_limit("groups", "fs") == 1);

    put("groups", "4:cpuset:/a\nnonsense\n2:cpuacct,cpu:/c/gone\n");
    put("fs/cpu/cpu.cfs_quota_us", "-1\n");
    CHECK(cgroup_cpu_limit("groups", "fs") == 0);
    put("fs/cpu/c/cpu.cfs_quota_us", "200000\n");
    put("fs/cpu/c/cpu.cfs_period_us", "50000\n");
    CHECK(cgroup_cpu_limit("groups", "fs") == 4);
}

static void only_the_processors_of_its_affinity_count(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(usable_cpus() == 1);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(every_piece_is_done_once_whoever_else_calls),
        TEST(threads_sleep_when_idle_and_all_wake_again),
#ifndef __SANITIZE_THREAD__
        TEST(a_child_forked_during_a_job_gets_threads_of_its_own),
#endif
        TEST(the_tightest_quota_of_the_control_groups_holds),
        TEST(only_the_processors_of_its_affinity_count),
    };
    return run_tests(tests, LENGTH(tests), argc, argv);
}
