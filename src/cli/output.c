#include "cli/output.h"

#include "base/process.h"
#include "base/threads.h"
#include "cli/node_line.h"
#include "cli/options.h"
#include "net/url.h"

#include <stdio.h>

// Without a terminal, a log gets a line this often.
#define LOG_PROGRESS_SECONDS 10

static Monitor terminal = MONITOR_INIT;
static bool bar_is_shown, hide_home;
static Json *pending;
static Strings expendable_parts;

static const char *harmless(const char *text)
{
    Str rest = str(mask_secrets(text));
    char *clean = allocate(rest.size + 1), *end = clean;
    while (rest.size) {
        size_t size = utf8_sequence(rest);
        uint8_t first = (uint8_t)*rest.data;
        bool control = (first < ' ' && first != '\n' && first != '\t') || first == 0x7f ||
                       (size == 2 && first == 0xc2 && (uint8_t)rest.data[1] < 0xa0);
        if (size && !control)
            end = (char *)memcpy(end, rest.data, size) + size;
        else
            *end++ = '?';
        rest = str_from(rest, LARGER(size, 1));
    }
    return clean;
}

static void write_line(FILE *stream, const char *style, const char *label, const char *text)
{
    bool styled = style && terminal_width(stream == stdout ? 1 : 2) && !variable("NO_COLOR") &&
                  !same(variable("TERM"), "dumb");
    monitor_enter(&terminal);
    if (bar_is_shown)
        (void)fputs("\r\033[K", stderr);
    bar_is_shown = false;
    // Lines keep their order where both streams go to one log.
    if (stream == stderr)
        (void)fflush(stdout);
    (void)fprintf(stream, "%s%s%s%s\n", styled ? style : "", harmless(label),
                  styled ? "\033[0m" : "", harmless(text));
    monitor_leave(&terminal);
}

void print(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    if (!flag(OPTION_JSON))
        write_line(stdout, NULL, "", format_list(pattern, arguments));
    va_end(arguments);
}

void print_answer(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    if (!flag(OPTION_JSON))
        write_line(stdout, "\033[1m", format_list(pattern, arguments), "");
    va_end(arguments);
}

Json *result(void)
{
    return pending ? pending : (pending = cJSON_CreateObject());
}

void hide_home_in_result(void)
{
    hide_home = true;
}

static const char *without_home(const char *text)
{
    const char *home = variable("HOME") ? format("%s/", url_without_slash(variable("HOME"))) : "/";
    Buffer shown = {0};
    for (const char *found; home[1] && (found = strstr(text, home)); text = found + strlen(home))
        append(&shown, "%.*s~/", (int)(found - text), text);
    return format("%s%s", buffer_text(&shown), text);
}

void keep_result_whole(const char *expendable)
{
    if (srun_joins_output())
        expendable_parts = split(expendable, " ");
}

static bool fits_node_line(const Json *line)
{
    return strlen(harmless(json_print(line))) <= NODE_LINE_BYTES;
}

void emit_result(void)
{
    if (flag(OPTION_JSON) && pending) {
        if (expendable_parts.count)
            shorten_line(pending, expendable_parts, fits_node_line);
        write_line(stdout, NULL, "",
                   hide_home ? without_home(json_print(pending)) : json_print(pending));
    }
    pending = NULL;
}

void print_report(Level level, const char *line)
{
    if (level == LEVEL_WARNING)
        write_line(stderr, "\033[1;33m", "warning: ", line);
    else if (level == LEVEL_NOTE ? !flag(OPTION_QUIET) : flag(OPTION_VERBOSE))
        write_line(stderr, NULL, "", line);
}

static void draw_bar(int width, double share, const char *text)
{
    int room = SMALLER(width - (int)strlen(text) - 5, 30), filled = (int)(share * room);
    monitor_enter(&terminal);
    if (room >= 5)
        (void)fprintf(stderr, "\r[%.*s%*s] %s\033[K", filled,
                      "==============================", room - filled, "", text);
    else
        (void)fprintf(stderr, "\r%.*s\033[K", width - 1, text);
    bar_is_shown = true;
    monitor_leave(&terminal);
}

void show_progress(uint64_t done, uint64_t total, bool finished)
{
    static double started, last_logged;
    double now = clock_seconds();
    if (started == 0)
        started = last_logged = now;
    double seconds = LARGER(now - started, 0.001), rate = (double)done / seconds;
    done = SMALLER(done, total);
    if (finished) {
        started = 0;
        if (done == total)
            report(LEVEL_NOTE, "Fetched and checked %s in %.1f s (%s/s)", format_size(total),
                   seconds, format_size((uint64_t)rate));
        return;
    }
    const char *text = format("%s of %s, %s/s, %s left", format_size(done), format_size(total),
                              format_size((uint64_t)rate),
                              done ? format("%.0f s", (double)(total - done) / rate) : "?");
    int width = same(variable("TERM"), "dumb") ? 0 : terminal_width(2);
    if (width && !flag(OPTION_QUIET)) {
        draw_bar(width, (double)done / (double)LARGER(total, 1), text);
    } else if (now - last_logged >= LOG_PROGRESS_SECONDS) {
        last_logged = now;
        report(LEVEL_NOTE, "Fetched %s", text);
    }
}

int finish_output(bool ok)
{
    Error error = *last_error();
    if (!ok && *error.message) {
        Json *json = cJSON_AddObjectToObject(result(), "error");
        json_set_number(json, "status", error.status);
        json_set_text(json, "message", error.message);
        write_line(stderr, "\033[1;31m", "error: ", error.message);
    }
    emit_result();
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (ok && !written)
        write_line(stderr, NULL, "error: ", "cannot write to standard output");
    return ok ? !written : error.status ? (int)error.status : STATUS_OTHER;
}
