/* Our kernels for ATen's operators, with the arguments that each takes. An `out` may follow those,
 * or the first may be written in place. */
#pragma once

#include "call.h"

/* elementwise.c */
kernel kernel_compare; /* x, y */
kernel kernel_logic;   /* x, and y unless it is a negation */
kernel kernel_where;   /* mask, x, y */
kernel kernel_isin;    /* x, members, assume_unique, invert */
kernel kernel_fill;    /* x, mask, value */

/* select.c */
kernel kernel_select;    /* x, mask */
kernel kernel_scatter;   /* x, mask, source */
kernel kernel_nonzero;   /* x */
kernel kernel_index;     /* x, mask */
kernel kernel_index_put; /* x, mask, values, accumulate */

/* reduce.c */
kernel kernel_any_all; /* x, or x, axes, keepdim */
kernel kernel_count;   /* x, axes */
kernel kernel_sum;     /* x, axes, keepdim, dtype */

static inline bool check_is_mask(struct call *call, const struct tensor *tensor)
{
    return tensor->dtype == OPKILN_BOOL || call_leave(call, "a tensor is not a mask of bools");
}
