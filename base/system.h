/* Small services of the operating system. Any thread. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* The monotonic clock. */
int64_t now_ns(void);

/* The same, in a fifth of the time, but only to within a few milliseconds. */
int64_t rough_now_ns(void);

/* Since 1970. */
int64_t time_of_day_us(void);

/* The processors that this thread may run on, within the quota of its control groups. */
int usable_cpus(void);

/* Tells the processor that this is a turn of a spin loop. Arm's `yield` takes no time at all. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

/* Puts this thread's stores past the caches before its later ones, as all its others are. */
static inline void cpu_finish_stores(void)
{
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}

/* An environment variable; NULL when unset or empty. */
const char *env_get(const char *name);

/* One that is a switch: 1, yes, true or on; or 0, no, false or off. Anything else is `fallback`. */
bool env_flag(const char *name, bool fallback);

/* A new memfd of `size` zero bytes that can neither shrink nor grow, or -1. */
int memfd_new(const char *name, size_t size, struct error *err);

/* A new memfd that holds `bytes` and can never change, or -1. */
int memfd_new_constant(const char *name, const void *bytes, size_t size, struct error *err);

/* Blocking transfers of exactly `size` bytes. False at the end of the file or on an error. */
bool read_fully(int fd, void *bytes, size_t size);
bool write_fully(int fd, const void *bytes, size_t size);

/* Starts a thread that takes none of the process's signals. */
bool thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *argument,
                  struct error *err);
