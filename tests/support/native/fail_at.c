// Preloaded into torchpick: signals it, or fails the call, at the Nth change to the filesystem.
//
// FAIL_AT is "GROUPS FIRST LAST SIGNAL ERRNO", where GROUPS is like "rename,link" and calls count
// from 1. Each counted call is appended to the file FAIL_AT_LOG. With FAIL_AT_PATH, only calls on
// a path that holds that text count.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static char groups[128];
static const char *only_path;
static long first, last;
static int signal_number, error_number, log_file = -1;
static pid_t owner;
static atomic_long calls;

__attribute__((constructor)) static void read_settings(void)
{
    const char *text = getenv("FAIL_AT"), *log_path = getenv("FAIL_AT_LOG");
    char *end = text ? strchr(text, ' ') : NULL;
    if (!end)
        return;
    (void)snprintf(groups, sizeof groups, "%.*s", (int)(end - text), text);
    first = strtol(end, &end, 10);
    last = strtol(end, &end, 10);
    signal_number = (int)strtol(end, &end, 10);
    error_number = (int)strtol(end, &end, 10);
    if (log_path)
        log_file = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644);
    only_path = getenv("FAIL_AT_PATH");
    // The process id spares forked children, and the missing variable spares programs they run.
    owner = getpid();
    unsetenv("FAIL_AT");
}

static void describe(char *line, size_t size, const char *group, int descriptor, const char *name)
{
    char link[64], base[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (name[0] != '/' && descriptor != AT_FDCWD && readlink(link, base, sizeof base - 1) < 0)
        base[0] = '\0';
    (void)snprintf(line, size, "%s %s%s%s\n", group, base, base[0] && name[0] ? "/" : "", name);
}

static bool is_counted(const char *group)
{
    size_t length = strlen(group);
    for (const char *at = groups; *at; at += strcspn(at, ",")) {
        at += *at == ',';
        if (strcspn(at, ",") == length && strncmp(at, group, length) == 0)
            return getpid() == owner;
    }
    return false;
}

// An empty name stands for a write to the descriptor, which counts only on a regular file.
static bool should_fail(const char *group, int descriptor, const char *name)
{
    struct stat status;
    char line[2 * PATH_MAX + 32];
    if (!is_counted(group))
        return false;
    if (!name[0] && (descriptor <= 2 || fstat(descriptor, &status) || !S_ISREG(status.st_mode)))
        return false;
    describe(line, sizeof line, group, descriptor, name);
    if (only_path && !strstr(line, only_path))
        return false;
    long number = ++calls;
    if (log_file >= 0)
        syscall(SYS_write, log_file, line, strlen(line));
    if (number < first || number > last)
        return false;
    if (signal_number) {
        kill(owner, signal_number);
        return false;
    }
    errno = error_number;
    return true;
}

#define WRAP(type, call, group, descriptor, name, parameters, arguments) \
    type call parameters                                                 \
    {                                                                    \
        if (should_fail(group, descriptor, name))                        \
            return -1;                                                   \
        return ((__typeof__(&call))dlsym(RTLD_NEXT, #call))arguments;    \
    }

typedef const char *Path;

WRAP(int, rename, "rename", AT_FDCWD, to, (Path from, Path to), (from, to))
WRAP(int, renameat, "rename", b, to, (int a, Path from, int b, Path to), (a, from, b, to))
WRAP(int, renameat2, "rename", b, to, (int a, Path from, int b, Path to, unsigned flags),
     (a, from, b, to, flags))
WRAP(int, link, "link", AT_FDCWD, to, (Path from, Path to), (from, to))
WRAP(int, linkat, "link", b, to, (int a, Path from, int b, Path to, int flags),
     (a, from, b, to, flags))
WRAP(int, mkdir, "mkdir", AT_FDCWD, path, (Path path, mode_t mode), (path, mode))
WRAP(int, mkdirat, "mkdir", at, path, (int at, Path path, mode_t mode), (at, path, mode))
WRAP(int, unlink, "unlink", AT_FDCWD, path, (Path path), (path))
WRAP(int, unlinkat, "unlink", at, path, (int at, Path path, int flags), (at, path, flags))
WRAP(int, rmdir, "unlink", AT_FDCWD, path, (Path path), (path))
WRAP(ssize_t, write, "write", fd, "", (int fd, const void *data, size_t size), (fd, data, size))
WRAP(ssize_t, writev, "write", fd, "", (int fd, const struct iovec *parts, int count),
     (fd, parts, count))
WRAP(ssize_t, pwrite, "write", fd, "", (int fd, const void *data, size_t size, off_t at),
     (fd, data, size, at))
WRAP(ssize_t, pwrite64, "write", fd, "", (int fd, const void *data, size_t size, off64_t at),
     (fd, data, size, at))
