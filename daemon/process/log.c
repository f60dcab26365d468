#include "daemon/process/log.h"

#include "base/cleanup.h"
#include "base/system.h"
#include "base/text.h"
#include "daemon/process/systemd.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_MESSAGE_BYTES = 2048, MAX_WARNINGS = 100, MAX_FILE_BYTES = 1 << 20 };
#define WINDOW_NS INT64_C(60000000000)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_own_file;
static int64_t window_ends_ns;
static int n_warnings; /* in this window */

/* This allocates nothing, so that it can report that memory has run out. */
static void write_line(enum log_level level, const char *message)
{
    char line[4 * MAX_MESSAGE_BYTES + 32];
    size_t n = (size_t)(systemd_has_stderr() ? snprintf(line, sizeof line, "<%d>", level)
                                             : snprintf(line, sizeof line, "opkilnd: "));
    n += string_show(line + n, message);
    line[n++] = '\n';
    if (is_own_file && lseek(STDERR_FILENO, 0, SEEK_END) > MAX_FILE_BYTES &&
        ftruncate(STDERR_FILENO, 0) < 0)
        return;
    write_fully(STDERR_FILENO, line, n);
}

static bool admit_warning(void)
{
    if (now_ns() > window_ends_ns) {
        window_ends_ns = now_ns() + WINDOW_NS;
        n_warnings = 0;
    }
    if (n_warnings == MAX_WARNINGS)
        write_line(LEVEL_WARNING, "too many warnings; the rest of this minute's are left out");
    n_warnings += n_warnings <= MAX_WARNINGS;
    return n_warnings <= MAX_WARNINGS;
}

void log_line(enum log_level level, const char *format, ...)
{
    char message[MAX_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    pthread_mutex_lock(&lock);
    if (level != LEVEL_WARNING || admit_warning())
        write_line(level, message);
    pthread_mutex_unlock(&lock);
}

void log_to_file(const char *path)
{
    AUTO_CLOSE int file =
        open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    pthread_mutex_lock(&lock);
    is_own_file = file >= 0 && dup2(file, STDERR_FILENO) >= 0;
    pthread_mutex_unlock(&lock);
}
