#include "tests/fuzz/fuzz.h"

#include "base/system.h"

#include <ftw.h>
#include <iconv.h>
#include <stdarg.h>

static long n_accepted;
static char *folder;

void fuzz_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stdout, format, args); /* the parsers' own complaints have standard error closed */
    va_end(args);
    putchar('\n');
    fflush(stdout);
    abort();
}

void fuzz_accepted(void)
{
    n_accepted++;
}

void fuzz_refused(const struct error *err)
{
    REQUIRE(err->code != STATUS_OK && err->message[0], "a refusal gave no reason");
}

bool fuzz_is_utf8(const char *text)
{
    static iconv_t converter;
    if (!converter)
        converter = iconv_open("UTF-16LE", "UTF-8");
    char *from = (char *)text, units[4096];
    for (size_t n_unread = strlen(text), before = 0; n_unread && n_unread != before;) {
        char *to = units;
        size_t room = sizeof units;
        before = n_unread;
        iconv(converter, &from, &n_unread, &to, &room);
    }
    return *from == '\0';
}

char *fuzz_path(const char *name)
{
    char *path = NULL;
    const char *parent = env_get("TMPDIR");
    REQUIRE(folder || (asprintf(&folder, "%s/opkiln-fuzz-XXXXXX", parent ? parent : "/tmp") > 0 &&
                       mkdtemp(folder)),
            "cannot make a folder");
    REQUIRE(asprintf(&path, "%s/%s", folder, name) > 0, "out of memory");
    return path;
}

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(path);
}

__attribute__((destructor)) static void finish(void)
{
    if (folder)
        nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    printf("accepted %ld\n", n_accepted);
}
