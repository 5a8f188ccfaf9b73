#include "base/process.h"

#include "base/files.h"
#include "base/path.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool variable_is_set(const char *name)
{
    return getenv(name);
}

bool is_truthy(const char *text)
{
    return text && has_word("1 true yes on y t", lower_case(text));
}

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int64_t wall_seconds(void)
{
    return time(NULL);
}

void sleep_seconds(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

uint64_t resident_memory(void)
{
    const char *sizes = read_text("/proc/self/statm"), *second = sizes ? strchr(sizes, ' ') : NULL;
    return second ? (uint64_t)strtol(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

int deadline_seconds(int usual)
{
    const char *text = variable("TORCHPICK_DEADLINE");
    long seconds = text ? strtol(text, NULL, 10) : 0;
    return seconds > 0 && seconds < 100000 ? (int)seconds : usual;
}

const char *unique_name(void)
{
    unsigned long long random;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        abort();
    return format("%016llx", random);
}

const char *host_name(void)
{
    struct utsname system;
    uname(&system);
    return str_copy(str(system.nodename));
}

const char *host_architecture(void)
{
    struct utsname system;
    uname(&system);
    return str_copy(str(system.machine));
}

int host_glibc(void)
{
    return (int)strtol(gnu_get_libc_version() + strlen("2."), NULL, 10);
}

int terminal_width(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : 80;
}

static atomic_int interruption;

static void note_interruption(int number)
{
    interruption = number;
}

void defer_interruptions(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESTART}, old;
    for (size_t i = 0; i < COUNT(numbers); i++) {
        // A closed pipe must not end a swap halfway, and nohup must keep its meaning.
        sigaction(numbers[i], NULL, &old);
        if (numbers[i] == SIGPIPE)
            (void)signal(SIGPIPE, SIG_IGN);
        else if (numbers[i] != SIGHUP || old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

bool keep_going(void)
{
    return !interruption || fail(STATUS_OTHER, "interrupted");
}

void obey_interruption(void)
{
    if (interruption) {
        (void)signal(interruption, SIG_DFL);
        (void)raise(interruption);
        // The first process of a container is immune to its own signals.
        _Exit(128 + interruption);
    }
}

const char *find_program(const char *name)
{
    Strings folders = split(strchr(name, '/') ? "." : variable("PATH"), ":");
    EACH(const char *, folder, folders) {
        FileInfo info = file_info(path_join(*folder, name));
        if (info.is_file && info.is_executable)
            return path_absolute(path_join(*folder, name));
    }
    return NULL;
}

void *load_library(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL);
}

const char *load_error(void)
{
    const char *text = dlerror();
    return text ? str_copy(str(text)) : "";
}

Function library_function(void *library, const char *name)
{
    void *address = dlsym(library, name);
    Function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

const char *library_path(void *library)
{
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}
