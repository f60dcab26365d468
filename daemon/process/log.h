/* The daemon's log, on standard error. Any thread. */
#pragma once

#include "base/error.h"

/* syslog's priorities. */
enum log_level { LEVEL_ERROR = 3, LEVEL_WARNING = 4, LEVEL_INFO = 6 };

/* One line, in the journal's form if that is where it goes. Control characters are escaped, so a
 * client's text cannot forge another. Clients can cause warnings, so past 100 in a minute these are
 * left out. */
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

/* Sends standard error to a file, which is emptied now and whenever it passes 1 MiB. */
void log_to_file(const char *path);
