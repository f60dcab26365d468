#include "runtime/cpu/pool.h"

#include "base/fpu.h"
#include "base/system.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>

/* About what it costs to wake a thread, so spinning never wastes more than it could save. */
enum { SPIN_NS = 50000 };

/* It has no lock, which would put a thread to sleep for longer than a small task takes. */
static struct pool {
    /* One task at a time: a second caller finds the cores busy, and runs alone. */
    atomic_bool is_taken;
    int n_threads;
    _Atomic int64_t spin_until_ns;
    _Atomic(lent_pool *) lent;

    _Alignas(64) atomic_int n_tickets; /* a futex; a thread that takes one runs as that number */
    atomic_int n_sleeping;
    void (*task)(void *context, int number);
    void *context;

    _Alignas(64)
        atomic_int n_pending; /* a futex: tickets not yet taken, and threads that are busy */
    atomic_bool is_awaited;
} pool;

/* A child has none of its parent's threads. */
static void forget_threads(void)
{
    pool = (struct pool){ 0 };
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_threads);
}

static void sleep_while(atomic_int *word, int value)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static void wake(atomic_int *word, int n)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, n);
}

bool pool_is_in_burst(void)
{
    return now_ns() < atomic_load_explicit(&pool.spin_until_ns, memory_order_relaxed);
}

void pool_note_run(void)
{
    atomic_store_explicit(&pool.spin_until_ns, now_ns() + SPIN_NS, memory_order_relaxed);
}

static int take_ticket(void)
{
    for (int64_t deadline_ns = 0;;) {
        int n = pool.n_tickets;
        if (n > 0 && atomic_compare_exchange_weak(&pool.n_tickets, &n, n - 1))
            return n;
        /* A thread that others' tasks keep passing over does not spin on for ever. */
        int64_t now = now_ns();
        deadline_ns = deadline_ns ?: now + 2 * SPIN_NS;
        if (n > 0 || (now < pool.spin_until_ns && now < deadline_ns)) {
            cpu_relax();
            continue;
        }
        pool.n_sleeping++;
        sleep_while(&pool.n_tickets, 0);
        pool.n_sleeping--;
        deadline_ns = 0;
    }
}

static void *help(void *unused)
{
    (void)unused;
    IN_DEFAULT_FPU_MODE;
    for (;;) {
        int number = take_ticket();
        pool.task(pool.context, number);
        if (--pool.n_pending == 0 && pool.is_awaited)
            wake(&pool.n_pending, 1);
    }
    return NULL;
}

static void post(int n_wanted)
{
    pthread_t thread;
    struct error ignored; /* fewer threads only take longer */
    for (; pool.n_threads < n_wanted; pool.n_threads++)
        if (!thread_start(&thread, "opkiln-kernel", help, NULL, &ignored) ||
            pthread_detach(thread) != 0)
            break;
    pool.n_pending = n_wanted;
    pool.n_tickets = n_wanted;
    int n_sleeping = pool.n_sleeping, n_awake = pool.n_threads - n_sleeping;
    /* One that is awake sees the tickets before it can sleep. */
    if (n_sleeping && n_awake < n_wanted)
        wake(&pool.n_tickets, n_wanted - n_awake);
}

static void withdraw(void)
{
    pool.n_pending -= atomic_exchange(&pool.n_tickets, 0);
    /* A helper is at most one piece from done, which is sooner than we could be woken. */
    for (int64_t deadline_ns = now_ns() + SPIN_NS; pool.n_pending && now_ns() < deadline_ns;)
        cpu_relax();
    if (pool.n_pending == 0)
        return;
    pool.is_awaited = true;
    for (int n; (n = pool.n_pending);)
        sleep_while(&pool.n_pending, n);
    pool.is_awaited = false;
}

void pool_borrow(lent_pool *lent)
{
    pool.lent = lent;
}

bool pool_is_borrowed(bool may_spin)
{
    return !may_spin && atomic_load_explicit(&pool.lent, memory_order_relaxed);
}

struct lent_task {
    void (*task)(void *context, int number);
    void *context;
};

/* One call takes all the pieces that are left, so a range needs no more. */
static void run_on_lent_thread(int64_t begin, int64_t end, void *argument)
{
    const struct lent_task *lent = argument;
    IN_DEFAULT_FPU_MODE;
    if (begin < end)
        lent->task(lent->context, (int)begin);
}

void pool_run(int n_threads, bool may_spin, void (*task)(void *context, int number), void *context)
{
    lent_pool *lent = may_spin ? NULL : pool.lent;
    if (lent) {
        lent(n_threads, run_on_lent_thread, &(struct lent_task){ task, context });
        return;
    }
    if (atomic_exchange(&pool.is_taken, true)) {
        task(context, 0);
        return;
    }
    pool.task = task;
    pool.context = context;
    pool.spin_until_ns = may_spin ? INT64_MAX : 0;
    post(n_threads - 1);
    task(context, 0);
    withdraw();
    if (may_spin)
        pool_note_run();
    pool.is_taken = false;
}
