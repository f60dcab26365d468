/* What is wrong with one record of an imported file, and in which field. Any thread. */
#pragma once

#include "base/error.h"

/* An `err` of ERR_MEMORY is not the record's fault. */
struct flaw {
    char field[160]; /* such as "inputs[1].name"; "" for the record as a whole */
    struct error err;
};

void flaw_set_field(struct flaw *flaw, const char *format, ...) PRINTF_LIKE(2);

/* Sets both the field and the message. False. */
#define fail_field(flaw, name, ...)                                                                \
    (flaw_set_field(flaw, "%s", name), fail(&(flaw)->err, ERR_ARGUMENT, __VA_ARGS__))
