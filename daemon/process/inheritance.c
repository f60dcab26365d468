#include "daemon/process/inheritance.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { USUAL_STACK_BYTES = 8 << 20, IOPRIO_OF_PROCESS = 1, IOPRIO_DEFAULT = 0 };

static void set_soft_limit(int resource, rlim_t wanted)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

void inheritance_raise_fd_limit(void)
{
    set_soft_limit(RLIMIT_NOFILE, RLIM_INFINITY);
}

/* What is refused stays as it is: a process without privileges cannot lower its nice value. */
void inheritance_drop(void)
{
    cpu_set_t all; /* Linux keeps those that the control group allows */
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0);

    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
    setpriority(PRIO_PROCESS, 0, 0);
    syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, IOPRIO_DEFAULT);
    AUTO_CLOSE int oom_score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(oom_score, "0");

    static const int budgets[] = { RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NPROC };
    for (int i = 0; i < COUNT_OF(budgets); i++)
        set_soft_limit(budgets[i], RLIM_INFINITY);
    set_soft_limit(RLIMIT_STACK, USUAL_STACK_BYTES);
    umask(0022);
}
