/* The header of a .npy file: a Python dict with the keys descr, fortran_order and shape. */
#pragma once

#include "npy_array.h"

/* Takes it as any writer spaces, quotes and orders it. On failure, `problem` says why. */
bool npy_header_parse(const char *text, struct npy *array, char *problem, size_t problem_size);

/* Returns the length. 512 bytes hold any header. */
int npy_header_format(const struct npy *array, char *text, size_t size);
