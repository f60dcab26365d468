#include "daemon/log.h"

#include "base/system.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void log_line(const char *format, ...)
{
    char raw[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);

    AUTO_TEXT struct text line = { 0 };
    text_add(&line, "opkilnd: ");
    for (const unsigned char *c = (const unsigned char *)raw; *c; c++) {
        bool is_c1 = c > (const unsigned char *)raw && c[-1] == 0xc2 && *c < 0xa0;
        text_printf(&line, *c < ' ' || *c == 0x7f || is_c1 ? "\\x%02x" : "%c", *c);
    }
    text_add(&line, "\n");
    write_fully(STDERR_FILENO, line.data, line.size);
}
