/* What opkiln uses of Linux and glibc that glibc 2.17, which the wheel is built for, does not
 * declare. The Makefile includes this before every C file, so callers write the usual names.
 *
 * Any other call or constant that is newer than glibc 2.17 or Linux 3.10 fails `make wheel` until
 * it is added here. Avoid <sys/random.h> (use getentropy()), statx(), renameat2(), close_range(),
 * pidfd_open(), execveat(), copy_file_range(), explicit_bzero(), strlcpy(), sigabbrev_np(),
 * F_OFD_SETLK and <threads.h>, or add them. What posix_spawn() has gained since, such as
 * POSIX_SPAWN_SETSID and posix_spawn_file_actions_addclosefrom_np(), cannot be added; nor does it
 * report a failed exec before glibc 2.24, where the child exits with 127. */
#pragma once

#include <features.h>

#if defined(__GLIBC__) && __GLIBC_MINOR__ < 34

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef F_ADD_SEALS
#define F_ADD_SEALS 1033
#define F_GET_SEALS 1034
#define F_SEAL_SEAL 0x1
#define F_SEAL_SHRINK 0x2
#define F_SEAL_GROW 0x4
#define F_SEAL_WRITE 0x8
#endif
#ifndef F_SEAL_FUTURE_WRITE
#define F_SEAL_FUTURE_WRITE 0x10
#endif
#ifndef MFD_CLOEXEC
#define MFD_CLOEXEC 0x1
#define MFD_ALLOW_SEALING 0x2
#endif
#ifndef MADV_FREE
#define MADV_FREE 8
#endif
#if !defined(SYS_memfd_create) && defined(__x86_64__)
#define SYS_getrandom 318
#define SYS_memfd_create 319
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* Macros, since a glibc between the two declares some of these. */
#define memfd_create(name, flags) ((int)syscall(SYS_memfd_create, name, flags))
#define getentropy(bytes, size) (syscall(SYS_getrandom, bytes, size, 0) < 0 ? -1 : 0)
#define gettid() ((pid_t)syscall(SYS_gettid))
#define reallocarray old_libc_reallocarray

static inline void *reallocarray(void *array, size_t n, size_t size)
{
    size_t n_bytes;
    if (!__builtin_mul_overflow(n, size, &n_bytes))
        return realloc(array, n_bytes);
    errno = ENOMEM;
    return NULL;
}

/* It allocates, so it is not for the child of a process that has threads. */
static inline void closefrom(int lowest)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = atoi(entry->d_name);
        if (entry->d_name[0] != '.' && fd >= lowest && fd != dirfd(folder))
            close(fd);
    }
    closedir(folder);
}

#endif
