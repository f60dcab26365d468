/* The shape and strides that PyTorch gives a result.
 *
 * The strides must match, because programs depend on them: `view` fails on some strides, and later
 * operators follow the strides of their inputs. */
#pragma once

#include "tensor.h"

enum { MAX_OPERANDS = 3 };

int64_t layout_n_elems(const struct layout *layout);

/* Gives a shape row-major strides. */
void layout_make_contiguous(struct layout *layout);
bool layout_is_contiguous(const struct layout *layout);

/* Whether the elements fill their memory, each once. */
bool layout_is_dense(const struct layout *layout);

/* Gives `layout` the shape of `like`. False if it cannot be broadcast to that. */
bool layout_expand(struct layout *layout, const struct layout *like);

/* The result of an element-wise operator. False if the shapes do not broadcast. */
bool layout_of_result(struct layout *result, const struct layout *const *operands, int n_operands);
