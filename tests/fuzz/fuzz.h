/* What the libFuzzer harnesses share. `make fuzz` builds and runs them. */
#pragma once

#include "base/text.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Ends the run with a report, as a sanitizer would. */
_Noreturn void fuzz_fail(const char *format, ...) PRINTF_LIKE(1);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : fuzz_fail(__VA_ARGS__))

/* Counts an input that the parser took. A run with none fails, since its seeds have gone stale. */
void fuzz_accepted(void);

/* A refusal must name a cause. */
void fuzz_refused(const struct error *err);

/* Whether it is well-formed, as JSON must be. */
bool fuzz_is_utf8(const char *text);

/* A path in a private folder, which goes when the process exits. The caller frees it. */
char *fuzz_path(const char *name);
