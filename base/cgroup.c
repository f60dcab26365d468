#include "base/cgroup.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* "" if it cannot be read. */
static char *read_text(const char *folder, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s%s", folder, name) < (int)sizeof path;
    AUTO_CLOSE int fd = fits ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    text[fd < 0 ? 0 : max_i64(read(fd, text, size - 1), 0)] = '\0';
    return text;
}

/* Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file. Version 1 has two, and -1 for "max". */
static int64_t limit_of(const char *folder, bool is_version_2)
{
    char text[64], *rest;
    int64_t quota = strtoll(
        read_text(folder, is_version_2 ? "/cpu.max" : "/cpu.cfs_quota_us", text, sizeof text),
        &rest, 10);
    if (quota <= 0)
        return INT_MAX;
    int64_t period = strtoll(
        is_version_2 ? rest : read_text(folder, "/cpu.cfs_period_us", text, sizeof text), NULL, 10);
    return period > 0 ? div_ceil(quota, period) : INT_MAX;
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

int cgroup_cpu_limit(const char *groups, const char *mount)
{
    char text[4096], folder[PATH_MAX];
    int64_t limit = INT_MAX;
    for (char *rest = read_text(groups, "", text, sizeof text), *line;
         (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        bool is_version_2 = line && !*controllers;
        if (!line || !(is_version_2 || lists_cpu(controllers)))
            continue;
        /* A parent's limit holds too. In a container, the mount itself may be the group. */
        for (char *slash = line + strlen(line); slash; slash = strrchr(line, '/')) {
            *slash = '\0';
            snprintf(folder, sizeof folder, "%s%s%s", mount, is_version_2 ? "" : "/cpu", line);
            limit = min_i64(limit, limit_of(folder, is_version_2));
        }
    }
    return limit == INT_MAX ? 0 : (int)limit;
}
