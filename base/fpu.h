/* Shields our arithmetic from the calling thread's floating-point mode.
 *
 * A caller may flush subnormals (`torch.set_flush_denormal`, any library built with -ffast-math),
 * round another way or trap on NaN. None of that may change an answer. The compiler does not know
 * that arithmetic depends on the mode, so keep the arithmetic in functions that the scope calls. */
#pragma once

#include "base/cleanup.h"

#if defined(__x86_64__)
#include <xmmintrin.h>

/* MXCSR */
enum { FPU_DEFAULT = 0x1f80, FPU_STICKY_FLAGS = 0x3f };

static inline unsigned fpu_mode(void)
{
    return _mm_getcsr();
}

static inline void fpu_set_mode(unsigned mode)
{
    _mm_setcsr(mode);
}

#elif defined(__aarch64__)
/* FPCR. The flags have a register of their own. */
enum { FPU_DEFAULT = 0, FPU_STICKY_FLAGS = 0 };

static inline unsigned fpu_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (unsigned)mode;
}

static inline void fpu_set_mode(unsigned mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}
#endif

static inline unsigned fpu_enter(void)
{
    unsigned mode = fpu_mode();
    if (__builtin_expect((mode & ~FPU_STICKY_FLAGS) != FPU_DEFAULT, 0))
        fpu_set_mode(FPU_DEFAULT);
    return mode;
}

static inline void fpu_leave(const unsigned *mode)
{
    if (__builtin_expect((*mode & ~FPU_STICKY_FLAGS) != FPU_DEFAULT, 0))
        fpu_set_mode(*mode);
}

/* IEEE defaults until the end of the scope. */
#define IN_DEFAULT_FPU_MODE AUTO(fpu_leave) __attribute__((unused)) unsigned fpu_mode_ = fpu_enter()
