/* The processor time that a process's control groups allow it. Any thread. */
#pragma once

/* In whole processors, rounded up; 0 if there is no limit. `groups` is a file in the form of
 * /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup. */
int cgroup_cpu_limit(const char *groups, const char *mount);
