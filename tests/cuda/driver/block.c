/* Runs a grid, one block after another. Where a block's threads must meet, each is a fiber. */
#include "tests/cuda/driver/driver.h"

#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

enum { STACK_BYTES = 512 << 10, CACHE_LINE = 64 };

#define FINISHED UINT32_MAX /* in place of a site */

/* Where a fiber, or the scheduler, will go on. */
struct place {
    void *stack, *frame, *code;
};

struct fiber {
    struct place place;
    char *stack_end;
    uint32_t site, value, distance, result;
};

static const struct launch *running;
static struct gpu_thread state;
static struct fiber fibers[MAX_BLOCK_THREADS];
static struct place scheduler;

/* swapcontext() would make two system calls for each thread at each collective. */
static inline __attribute__((always_inline)) void go(struct place *from, const struct place *to)
{
    __asm__ volatile("lea 1f(%%rip), %%rax\n"
                     "mov %%rsp, 0(%0)\n"
                     "mov %%rbp, 8(%0)\n"
                     "mov %%rax, 16(%0)\n"
                     "mov 0(%1), %%rsp\n"
                     "mov 8(%1), %%rbp\n"
                     "jmp *16(%1)\n"
                     "1:"
                     : "+D"(from), "+S"(to)
                     :
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
                       "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc",
                       "memory");
}

static uint32_t meet(uint32_t site, uint32_t value, uint32_t distance)
{
    struct fiber *fiber = &fibers[state.thread];
    fiber->site = site;
    fiber->value = value;
    fiber->distance = distance;
    go(&fiber->place, &scheduler);
    return fiber->result;
}

static void run_thread(void)
{
    running->kernel->library->run((const void *)state.parameter);
}

static void run_fiber(void)
{
    run_thread();
    meet(FINISHED, 0, 0);
    abort();
}

static void start_fiber(uint32_t thread)
{
    struct fiber *fiber = &fibers[thread];
    if (!fiber->stack_end) {
        char *stack = reserve_pages(STACK_BYTES);
        protect(stack, STACK_BYTES, PROT_READ | PROT_WRITE);
        /* Staggered, or the tops of the stacks would share a few sets of the cache. */
        fiber->stack_end = stack + STACK_BYTES - thread * 5 % 64 * CACHE_LINE;
    }
    /* As after a call, which has pushed an address. */
    fiber->place = (struct place){ fiber->stack_end - sizeof(void *), NULL, run_fiber };
}

/* The numbers below `n`, from a random one on, by a random step. */
struct order {
    uint64_t next, step, n;
};

static struct order shuffled(uint64_t n)
{
    assert(n > 0);
    for (;;) {
        uint64_t step = 1 + noise() % n, divisor = step;
        for (uint64_t other = n, rest; other; divisor = other, other = rest)
            rest = divisor % other;
        if (divisor == 1)
            return (struct order){ noise() % n, step, n };
    }
}

static uint32_t take_next(struct order *order)
{
    order->next += order->step;
    order->next -= order->next >= order->n ? order->n : 0;
    return (uint32_t)order->next;
}

static const char *describe_site(uint32_t site)
{
    static const char *const places[] = {
        [BALLOT] = "a ballot", [SHUFFLE] = "a shuffle", [BARRIER] = "a barrier"
    };
    return site == FINISHED ? "the end" : places[site % N_COLLECTIVES];
}

static void check_together(uint32_t a, uint32_t b)
{
    if (fibers[a].site != fibers[b].site)
        die("in block %u of %s, thread %u is at %s, but thread %u is elsewhere, at %s", state.block,
            running->kernel->entry.name, a, describe_site(fibers[a].site), b,
            describe_site(fibers[b].site));
}

/* Up to a barrier or the end. */
static void run_warp(uint32_t first)
{
    struct fiber *lanes = &fibers[first];
    for (;;) {
        uint32_t flip = (noise() >> 8) % WARP_THREADS, votes = 0;
        for (uint32_t i = 0; i < WARP_THREADS; i++) {
            state.thread = first + (i ^ flip);
            go(&scheduler, &fibers[state.thread].place);
        }
        for (uint32_t i = 0; i < WARP_THREADS; i++) {
            check_together(first, first + i);
            votes |= (lanes[i].value & 1) << i;
        }
        enum collective kind = lanes->site % N_COLLECTIVES;
        if (lanes->site == FINISHED || kind == BARRIER)
            return;
        for (uint32_t i = 0; i < WARP_THREADS; i++)
            lanes[i].result =
                kind == BALLOT ? votes : lanes[(i ^ lanes[i].distance) % WARP_THREADS].value;
    }
}

static void run_fibers(void)
{
    uint32_t n_warps = running->n_threads / WARP_THREADS;
    for (uint32_t i = 0; i < running->n_threads; i++)
        start_fiber(i);
    do {
        struct order warps = shuffled(n_warps);
        for (uint32_t i = 0; i < n_warps; i++)
            run_warp(take_next(&warps) * WARP_THREADS);
        for (uint32_t i = 1; i < n_warps; i++)
            check_together(0, i * WARP_THREADS);
    } while (fibers->site != FINISHED);
}

static void run_threads(void)
{
    struct order threads = shuffled(running->n_threads);
    for (uint32_t i = 0; i < running->n_threads; i++) {
        state.thread = take_next(&threads);
        run_thread();
    }
}

/* It holds noise, and lies against one guard page or the other. */
static void renew_shared_memory(void)
{
    static char *pages;
    if (!pages) {
        pages = reserve_pages(MAX_SHARED_BYTES);
        protect(pages, MAX_SHARED_BYTES, PROT_READ | PROT_WRITE);
    }
    const struct CUlib_st *library = running->kernel->library;
    size_t last = (MAX_SHARED_BYTES - library->shared_bytes) & -library->shared_alignment;
    char *shared = pages + (noise() & 1024 ? last : 0);
    memset(shared, (int)(noise() | 1), library->shared_bytes);
    state.shared_shift = (uintptr_t)shared - SHARED_ORIGIN;
}

/* Faults */

static const int fault_signals[] = { SIGSEGV, SIGBUS };
static struct sigaction others[COUNT_OF(fault_signals)];

static void restore_handlers(void)
{
    for (int i = 0; i < COUNT_OF(fault_signals); i++)
        sigaction(fault_signals[i], &others[i], NULL);
}

/* The access is then tried again, and the program's own handler gets the fault. */
static void explain_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    const char *cause = info->si_code == SI_KERNEL
                            ? "a misaligned address, or one far outside the device's memory"
                        : (intptr_t)info->si_addr < 0 ? "memory that is not its device's"
                                                      : "memory outside any allocation";
    dprintf(STDERR_FILENO, "stand-in driver: thread %u of block %u of %u in %s used %s\n",
            state.thread, state.block, state.n_blocks, running->kernel->entry.name, cause);
    restore_handlers();
}

void grid_run(const struct launch *launch)
{
    running = launch;
    state.entry = launch->kernel->number;
    state.n_blocks = launch->n_blocks;
    state.global_shift = -device_offset(launch->device);
    state.collective = meet;
    size_t n_bytes = launch->kernel->entry.parameter_bytes;
    memcpy(state.parameter, launch->parameter, n_bytes);
    memset(state.parameter + n_bytes, (int)(noise() | 1), sizeof state.parameter - n_bytes);

    struct sigaction action = { .sa_sigaction = explain_fault, .sa_flags = SA_SIGINFO };
    for (int i = 0; i < COUNT_OF(fault_signals); i++)
        sigaction(fault_signals[i], &action, &others[i]);

    uint32_t n_ends = launch->n_at_ends;
    uint32_t n_run = n_ends && 2 * n_ends < launch->n_blocks ? 2 * n_ends : launch->n_blocks;
    struct order blocks = shuffled(n_run);
    for (uint32_t i = 0; i < n_run; i++) {
        state.block = take_next(&blocks);
        state.block += state.block >= n_ends ? launch->n_blocks - n_run : 0;
        renew_shared_memory();
        if (launch->kernel->entry.has_collectives)
            run_fibers();
        else
            run_threads();
    }
    restore_handlers();
}
