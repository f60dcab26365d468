#include "ops/pool.h"

#include "base/fpu.h"
#include "base/system.h"

#include <stdatomic.h>

struct job {
    void (*work)(void *context);
    void *context;
    int n_wanted;
    atomic_int n_working;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    pthread_cond_t finished;
    int n_threads;
    struct job *job; /* one at a time: a second caller finds the cores busy, and works alone */
};

#define EMPTY_POOL                                                                                 \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, NULL }

static struct pool pool = EMPTY_POOL;

/* A child has none of its parent's threads. */
static void forget_threads(void)
{
    pool = (struct pool)EMPTY_POOL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_threads);
}

bool pool_default_threads(int *n_threads, struct error *err)
{
    const char *setting = env_get("OPKILN_THREADS");
    char *end = NULL;
    long n = setting ? strtol(setting, &end, 10) : min_i64(usable_cpus(), MAX_THREADS);
    if (setting && (*end || n < 1 || n > MAX_THREADS))
        return fail(err, ERR_ARGUMENT, "OPKILN_THREADS must be from 1 to %d, not '%.64s'",
                    MAX_THREADS, setting);
    *n_threads = (int)n;
    return true;
}

static void *help(void *unused)
{
    (void)unused;
    IN_DEFAULT_FPU_MODE;
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        while (!pool.job || pool.job->n_wanted == 0)
            pthread_cond_wait(&pool.posted, &pool.lock);
        struct job *job = pool.job;
        job->n_wanted--;
        job->n_working++;
        pthread_mutex_unlock(&pool.lock);

        job->work(job->context);

        pthread_mutex_lock(&pool.lock);
        if (--job->n_working == 0)
            pthread_cond_broadcast(&pool.finished);
    }
    return NULL;
}

static bool post(struct job *job)
{
    int n_wanted = job->n_wanted;
    pthread_mutex_lock(&pool.lock);
    bool is_free = !pool.job;
    if (is_free) {
        pthread_t thread;
        struct error ignored; /* fewer threads only take longer */
        for (; pool.n_threads < n_wanted; pool.n_threads++)
            if (!thread_start(&thread, "opkiln-kernel", help, NULL, &ignored) ||
                pthread_detach(thread) != 0)
                break;
        pool.job = job;
    }
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; is_free && i < n_wanted; i++)
        pthread_cond_signal(&pool.posted);
    return is_free;
}

static void withdraw(struct job *job)
{
    /* A helper is at most one piece from done, which is sooner than we could be woken. */
    for (int spins = 0; spins < 2000 && job->n_working; spins++)
        cpu_relax();
    pthread_mutex_lock(&pool.lock);
    pool.job = NULL;
    while (job->n_working)
        pthread_cond_wait(&pool.finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

void pool_run(int n_threads, void (*work)(void *context), void *context)
{
    struct job job = { .work = work, .context = context, .n_wanted = n_threads - 1 };
    bool is_posted = post(&job);
    work(context);
    if (is_posted)
        withdraw(&job);
}
