#include "base/system.h"

#include "base/cgroup.h"
#include "base/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <strings.h>
#include <sys/mman.h>
#include <time.h>

static int64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int64_t now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

int64_t rough_now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC_COARSE);
}

int64_t time_of_day_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

int usable_cpus(void)
{
    cpu_set_t cpus;
    int64_t n = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus)
                                                              : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)max_i64(1,
                        min_i64(n, cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup") ?: n));
}

const char *env_get(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static int memfd_sealed(const char *name, const void *bytes, size_t size, struct error *err)
{
    int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | (bytes ? F_SEAL_WRITE : 0);
    AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || !(bytes ? write_fully(fd, bytes, size) : ftruncate(fd, (off_t)size) == 0) ||
        fcntl(fd, F_ADD_SEALS, seals) < 0) {
        error_set_errno(err, "create %zu bytes of shared memory", size);
        return -1;
    }
    return take_fd(&fd);
}

bool env_flag(const char *name, bool fallback)
{
    static const char *const words[2][4] = { { "0", "no", "false", "off" },
                                             { "1", "yes", "true", "on" } };
    const char *setting = env_get(name);
    for (int i = 0; setting && i < COUNT_OF(words[0]); i++)
        if (strcasecmp(setting, words[!fallback][i]) == 0)
            return !fallback;
    return fallback;
}

int memfd_new(const char *name, size_t size, struct error *err)
{
    return memfd_sealed(name, NULL, size, err);
}

int memfd_new_constant(const char *name, const void *bytes, size_t size, struct error *err)
{
    return memfd_sealed(name, bytes, size, err);
}

bool read_fully(int fd, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = read(fd, (char *)bytes + done, size - done);
        if (n > 0)
            done += (size_t)n;
        else if (n == 0 || errno != EINTR)
            return false;
    }
    return true;
}

bool write_fully(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = write(fd, (const char *)bytes + done, size - done);
        if (n >= 0)
            done += (size_t)n;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *argument,
                  struct error *err)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int result = pthread_create(thread, NULL, main, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (result != 0) {
        errno = result;
        return fail_errno(err, "start a thread");
    }
    pthread_setname_np(*thread, name);
    return true;
}
