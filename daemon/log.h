/* The daemon's log, on standard error. Any thread. */
#pragma once

#include "base/error.h"

/* One line. Control characters are escaped, so a client's text cannot forge another. */
void log_line(const char *format, ...) PRINTF_LIKE(1);
