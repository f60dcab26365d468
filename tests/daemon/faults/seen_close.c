/* Linked into the daemon under ThreadSanitizer.
 *
 * libuv closes fds by syscall(), which the sanitizer does not watch. When another thread next got
 * the same number, it would take the two for one fd and report a race. So they go to close(). */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

static long (*libc_syscall)(long sysno, ...);

__attribute__((constructor)) static void find_libc_syscall(void)
{
    libc_syscall = dlsym(RTLD_NEXT, "syscall");
}

__attribute__((visibility("default"))) long syscall(long sysno, ...)
{
    long args[6];
    va_list list;
    va_start(list, sysno);
    for (int i = 0; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);
    if (sysno == SYS_close)
        return close((int)args[0]);
    return libc_syscall(sysno, args[0], args[1], args[2], args[3], args[4], args[5]);
}
