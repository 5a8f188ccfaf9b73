// Child processes, as declared in process.h.
#include "base/files.h"
#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_CAPTURE (32 * MIB)

typedef struct {
    pid_t id;
    bool captured;
    int out[2], err[2];
} Child;

static bool open_pipes(Child *child)
{
    child->captured = true;
    return (pipe2(child->out, O_CLOEXEC) == 0 && pipe2(child->err, O_CLOEXEC) == 0) ||
           fail_system("cannot make a pipe");
}

// Waits briefly for output. False if none came.
static bool drain(struct pollfd pipes[2], Buffer captured[2], int milliseconds)
{
    if (poll(pipes, 2, milliseconds) <= 0)
        return false;
    for (int i = 0; i < 2; i++) {
        char bytes[16 * KIB];
        ssize_t count = pipes[i].revents ? read(pipes[i].fd, bytes, sizeof bytes) : -1;
        if (count > 0 && captured[i].count < MAX_CAPTURE)
            append_slice(&captured[i], (Str){bytes, (size_t)count});
        if (count == 0) {
            close(pipes[i].fd);
            pipes[i].fd = -1;
        }
    }
    return true;
}

// A child stuck inside the driver may never die, so the wait for it is bounded.
static void stop(const Child *child)
{
    kill(child->captured ? -child->id : child->id, child->captured ? SIGKILL : SIGTERM);
    double give_up = clock_seconds() + (child->captured ? 2 : 10);
    while (waitpid(child->id, NULL, WNOHANG) == 0 && clock_seconds() < give_up)
        sleep_seconds(0.005);
}

static bool supervise(const Child *child, int seconds, Outcome *outcome)
{
    struct pollfd pipes[2] = {{.fd = -1, .events = POLLIN}, {.fd = -1, .events = POLLIN}};
    if (child->captured) {
        close(child->out[1]);
        close(child->err[1]);
        pipes[0].fd = child->out[0];
        pipes[1].fd = child->err[0];
    }
    Buffer captured[2] = {{0}, {0}};
    double deadline = clock_seconds() + seconds;
    int status = 0;
    *outcome = (Outcome){0};
    while (waitpid(child->id, &status, WNOHANG) == 0) {
        outcome->timed_out = seconds && clock_seconds() > deadline;
        if (outcome->timed_out || !keep_going()) {
            stop(child);
            status = SIGKILL;
            break;
        }
        if (pipes[0].fd >= 0 || pipes[1].fd >= 0)
            drain(pipes, captured, 50);
        else
            sleep_seconds(child->captured ? 0.0002 : 0.005);
    }
    for (int reads = 0; reads < 1000 && drain(pipes, captured, 0); reads++)
        continue;
    close_handle(pipes[0].fd);
    close_handle(pipes[1].fd);
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome->status = outcome->signal ? 128 + outcome->signal : WEXITSTATUS(status);
    outcome->out = (Str){buffer_text(&captured[0]), captured[0].count};
    outcome->err = (Str){buffer_text(&captured[1]), captured[1].count};
    return keep_going();
}

static char **variables_with(Strings changes)
{
    Strings all = {0};
    for (char **entry = environ; *entry; entry++) {
        size_t name_size = strcspn(*entry, "=");
        bool changed = false;
        EACH(const char *, change, changes)
            changed |= strcspn(*change, "=") == name_size && !strncmp(*change, *entry, name_size);
        if (!changed)
            PUSH(all, *entry);
    }
    EACH(const char *, change, changes)
        if (strchr(*change, '='))
            PUSH(all, *change);
    PUSH(all, NULL);
    return (char **)all.items;
}

bool run_command(Command command, Outcome *outcome)
{
    Child child = {0};
    if (command.output == CAPTURE_OUTPUT && !open_pipes(&child))
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGPIPE);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGDEF | (child.captured ? POSIX_SPAWN_SETPGROUP : 0));
    if (child.captured) {
        posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, child.out[1], 1);
        posix_spawn_file_actions_adddup2(&actions, child.err[1], 2);
    } else if (command.output == OUTPUT_TO_STDERR) {
        posix_spawn_file_actions_adddup2(&actions, 2, 1);
    }
    char **arguments = NEW_ARRAY(char *, command.arguments.count + 1);
    memcpy(arguments, command.arguments.items, command.arguments.count * sizeof *arguments);
    int code = posix_spawnp(&child.id, arguments[0], &actions, &attributes, arguments,
                            variables_with(command.variables));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (code == 0)
        return supervise(&child, command.seconds, outcome);
    for (int i = 0; i < 2 && child.captured; i++) {
        close(child.out[i]);
        close(child.err[i]);
    }
    return fail(STATUS_OTHER, "cannot run %s: %s", arguments[0], strerror(code));
}

static Handle reply_pipe = NO_HANDLE;

bool run_isolated(void (*job)(void *), void *context, int seconds, Outcome *outcome)
{
    Child child = {0};
    if (!open_pipes(&child))
        return false;
    if ((child.id = fork()) < 0)
        return fail_system("cannot start a process");
    // Both sides set the group, since either may run first.
    setpgid(child.id, child.id);
    if (child.id)
        return supervise(&child, seconds, outcome);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGSEGV, SIG_DFL);
    // Whatever a library prints must not pass for a reply, and no lock may outlive the parent.
    dup2(child.err[1], 1);
    dup2(child.err[1], 2);
    reply_pipe = child.out[1];
    for (Handle handle = 3; handle < 256; handle++)
        if (handle != reply_pipe)
            close(handle);
    job(context);
    _exit(0);
}

void child_reply(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    write_all(reply_pipe, str(format("%s\n", format_list(pattern, arguments))));
    va_end(arguments);
}

const char *describe_outcome(const Outcome *outcome)
{
    if (outcome->timed_out)
        return "it hung and was stopped";
    if (outcome->signal)
        return format("it crashed (%s)", strsignal(outcome->signal));
    Str text = str_trim(str_trim(outcome->err).size ? outcome->err : outcome->out);
    if (text.size > 1200) {
        text = str_from(text, text.size - 1200);
        take_past(&text, "\n");
    }
    return text.size ? str_copy(text) : format("it exited with status %d", outcome->status);
}
