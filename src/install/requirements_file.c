#include "install/requirements_file.h"

#include "base/path.h"
#include "base/process.h"
#include "net/url.h"

#define MAX_FILE (16 * MIB)
#define MAX_FILES 200

typedef struct {
    const Python *python;
    RequirementsFiles *files;
    const char *path;
    bool constrains;
    size_t *files_read;
} Reading;

static bool read_lines(Reading reading);

static const char *expand_variables(Str text)
{
    Buffer expanded = {0};
    while (text.size) {
        append_slice(&expanded, take_until(&text, "$"));
        Str after = text;
        const char *value =
            take(&after, "${") ? variable(str_copy(take_while(&after, LETTERS DIGITS "_"))) : NULL;
        if (value && take(&after, "}")) {
            append_slice(&expanded, str(value));
            text = after;
        } else if (text.size) {
            PUSH(expanded, *text.data);
            text = str_from(text, 1);
        }
    }
    return buffer_text(&expanded);
}

// "-r x", "-rx", "--requirement x" or "--requirement=x". NULL if the line is another option.
static const char *option_value(Str line, const char *brief, const char *full)
{
    if (take(&line, full) ? !take_while(&line, " \t=").size : !brief || !take(&line, brief))
        return NULL;
    line = str_trim(line);
    return expand_variables(take(&line, "\"")  ? take_field(&line, '"')
                            : take(&line, "'") ? take_field(&line, '\'')
                                               : line);
}

static const char *beside(const Reading *reading, const char *location)
{
    return strstr(location, "://") ? location : path_join(path_parent(reading->path), location);
}

// A line that names one backend's folder would decide what torchpick is there to decide.
static bool names_backend_folder(RequirementsFiles *files, const char *url)
{
    url = url_without_slash(url);
    if (!is_backend_name(path_name(url)))
        return false;
    files->torch_index = path_parent(url);
    report(LEVEL_NOTE, "The requirements name %s; the build is chosen from all of %s",
           mask_login(url), mask_login(files->torch_index));
    return true;
}

static bool add_option(const Reading *reading, Str line)
{
    RequirementsFiles *files = reading->files;
    const char *value = option_value(line, "-r", "--requirement"),
               *constraints = option_value(line, "-c", "--constraint");
    if (value || constraints) {
        Reading nested = *reading;
        nested.path = beside(reading, value ? value : constraints);
        nested.constrains |= !value;
        return read_lines(nested);
    }
    const char *index = option_value(line, "-i", "--index-url"),
               *extra = option_value(line, NULL, "--extra-index-url");
    if ((index || extra) && names_backend_folder(files, index ? index : extra))
        return true;
    if ((value = option_value(line, "-f", "--find-links"))) {
        value = file_exists(beside(reading, value)) ? beside(reading, value) : value;
        PUSH(files->find_links, value);
        line = str(format("--find-links %s", strstr(value, "://") ? value : url_adopt(value)));
    }
    files->index_url = index ? index : files->index_url;
    files->no_index |= str_is(line, "--no-index");
    files->has_others |= option_value(line, "-e", "--editable") != NULL;
    // The steering passes these two on. As options they would shut out the builds that fit.
    if (!index && !str_is(line, "--no-index"))
        PUSH(files->lines, str_copy(line));
    return true;
}

static void add_hashes(RequirementsFiles *files, const char *name, Str options)
{
    Buffer hashes = {0};
    while (take_past(&options, "sha256:"))
        append(&hashes, "%s%s", hashes.count ? " " : "",
               lower_case(str_copy(take_until(&options, SPACES))));
    if (hashes.count)
        map_put(&files->hashes, name, buffer_text(&hashes));
}

static bool is_location(Str text)
{
    const char *word = str_copy(take_until(&text, SPACES ";@["));
    return strchr(word, '/') || *word == '.' || ends_with(word, ".whl") ||
           ends_with(word, ".tar.gz") || ends_with(word, ".zip");
}

static bool add_requirement(const Reading *reading, Str line)
{
    RequirementsFiles *files = reading->files;
    Strings *lines = reading->constrains ? &files->constraint_lines : &files->lines;
    PUSH(*lines, str_copy(line));
    line = str(expand_variables(line));
    Str options = line;
    if (take_past(&options, " --") || take_past(&options, "\t--"))
        line.size -= options.size + 3;
    Requirement requirement = {0};
    WheelName wheel;
    bool located = is_location(line);
    if (!located && !requirement_parse(line, false, &requirement))
        return false;
    if (located && wheel_name_parse(url_file_name(str_copy(line)), &wheel))
        requirement.name = wheel.name;
    if (!marker_holds(requirement.marker, &reading->python->markers, ""))
        return true;
    if ((located || requirement.url) && requirement.name && is_torch_family(requirement.name))
        return fail(STATUS_USAGE,
                    "%s is given as a file or URL. Name its version instead, and its folder with "
                    "--find-links",
                    requirement.name);
    files->has_others |= !reading->constrains && (located || !is_torch_family(requirement.name));
    if (located || requirement.url)
        return true;
    add_hashes(files, requirement.name, options);
    if (reading->constrains || !is_torch_family(requirement.name))
        PUSH(files->constraints, (Limit){requirement, reading->path});
    else
        PUSH(files->specs, requirement);
    return true;
}

static Str without_comment(Str line)
{
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] == '#' && (!i || line.data[i - 1] == ' ' || line.data[i - 1] == '\t'))
            line.size = i;
    return str_trim(line);
}

static bool parse_lines(Reading reading, Str text)
{
    text = decode_text(text);
    Buffer joined = {0};
    size_t number = 0;
    for (Str line; take_line(&text, &line);) {
        number++;
        line = without_comment(line);
        bool continued = line.size && line.data[line.size - 1] == '\\';
        append(&joined, "%s%.*s", joined.count ? " " : "", (int)line.size - continued, line.data);
        if (continued && text.size)
            continue;
        line = str_trim(str(buffer_text(&joined)));
        joined.count = 0;
        if (line.size && !(*line.data == '-' ? add_option : add_requirement)(&reading, line))
            return strstr(last_error()->message, ", line ")
                       ? false
                       : fail_within("%s, line %zu", reading.path, number);
    }
    return true;
}

static bool read_lines(Reading reading)
{
    Str text;
    if (++*reading.files_read > MAX_FILES)
        return fail(STATUS_USAGE, "it includes itself, or more files than the limit of %d",
                    MAX_FILES);
    if (url_is_local(reading.path))
        reading.path = url_local_path(reading.path);
    const char *colon = strchr(reading.path, ':');
    if (strstr(reading.path, "://") || (colon && strchr(colon, '@') && !file_exists(reading.path)))
        return fail(STATUS_USAGE, "%s is not a local file; download it first",
                    mask_login(reading.path));
    if (!read_file(reading.path, MAX_FILE, &text))
        return fail(STATUS_USAGE, "%s", last_error()->message);
    return parse_lines(reading, text);
}

bool requirements_parse(Str text, const char *path, const Python *python, RequirementsFiles *files)
{
    return parse_lines((Reading){python, files, path, false, &(size_t){MAX_FILES}}, text);
}

bool requirements_read(const char *path, bool constrains, const Python *python,
                       RequirementsFiles *files)
{
    return read_lines((Reading){python, files, path, constrains, &(size_t){0}});
}

bool requirements_add(const char *line, const char *from, const Python *python,
                      RequirementsFiles *files)
{
    return add_requirement(&(Reading){.python = python, .files = files, .path = from},
                           str_trim(str(line)));
}
