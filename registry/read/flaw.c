#include "registry/read/flaw.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void flaw_set_field(struct flaw *flaw, const char *format, ...)
{
    char field[sizeof flaw->field]; /* the old one may be an argument */
    va_list args;
    va_start(args, format);
    vsnprintf(field, sizeof field, format, args);
    va_end(args);
    memcpy(flaw->field, field, sizeof field);
}
