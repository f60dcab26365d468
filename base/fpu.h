/* Shields our arithmetic from the calling thread's floating-point mode.
 *
 * A caller may flush subnormals (`torch.set_flush_denormal`, any library built with -ffast-math),
 * round another way or trap on NaN. None of that may change an answer. The compiler does not know
 * that arithmetic depends on the mode, so keep the arithmetic in functions that the scope calls. */
#pragma once

#include "base/cleanup.h"

#ifndef __x86_64__
#error "opkiln runs on x86-64 only"
#endif

#include <xmmintrin.h>

enum { MXCSR_DEFAULT = 0x1f80, MXCSR_STICKY_FLAGS = 0x3f };

static inline unsigned fpu_enter(void)
{
    unsigned mode = _mm_getcsr();
    if (__builtin_expect((mode & ~MXCSR_STICKY_FLAGS) != MXCSR_DEFAULT, 0))
        _mm_setcsr(MXCSR_DEFAULT);
    return mode;
}

static inline void fpu_leave(const unsigned *mode)
{
    if (__builtin_expect((*mode & ~MXCSR_STICKY_FLAGS) != MXCSR_DEFAULT, 0))
        _mm_setcsr(*mode);
}

/* IEEE defaults until the end of the scope. */
#define IN_DEFAULT_FPU_MODE AUTO(fpu_leave) __attribute__((unused)) unsigned fpu_mode_ = fpu_enter()
