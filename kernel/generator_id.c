#include "kernel/compile_job.h"

/* The Makefile supplies the value, and rebuilds this file whenever it changes. */
const char generator_id[] = GENERATOR_ID;

_Static_assert(sizeof generator_id <= sizeof((struct compile_job){ 0 }.generator_id), "too long");
