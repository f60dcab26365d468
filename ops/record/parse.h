/* A record travels, and is stored, as its TBERegOp object. The daemon and its clients read it with
 * this one function, so they admit the same requests. Any thread. */
#pragma once

#include "ops/record/record.h"

/* NULL on failure. The record keeps its own copy of the text. */
struct record *record_parse(const char *definition, struct error *err);
void record_free(struct record *record);

const char *record_definition(const struct record *record);

/* Whether it parses, and if so whether it can run. */
bool record_check_definition(const char *definition, bool *is_runnable, struct error *err);
