#include "wheel/metadata.h"

#include <inttypes.h>

#define MAX_REQUIREMENTS 10000

bool take_header(Str *rest, Str *key, Str *value)
{
    if (!take_line(rest, value) || !value->size)
        return false;
    *key = str_trim(take_field(value, ':'));
    for (Str more; rest->size && (*rest->data == ' ' || *rest->data == '\t');)
        if (take_line(rest, &more))
            value->size = (size_t)(more.data + more.size - value->data);
    *value = str_trim(*value);
    return true;
}

static bool apply_header(Metadata *metadata, Str key, Str value)
{
    if (str_is_any_case(key, "Name") && !metadata->name && is_valid_name(value)) {
        metadata->name = normal_name(value);
    } else if (str_is_any_case(key, "Version") && !metadata->version) {
        metadata->version = version_parse(value);
    } else if (str_is_any_case(key, "Requires-Python")) {
        // Like pip, ignore one that cannot be read.
        if (!specifier_parse(value, true, &metadata->requires_python))
            metadata->requires_python.count = 0;
    } else if (str_is_any_case(key, "Requires-Dist")) {
        Requirement requirement;
        if (metadata->requires.count == MAX_REQUIREMENTS)
            return fail(STATUS_REFUSED, "more requirements than the limit of %d", MAX_REQUIREMENTS);
        if (!requirement_parse(value, true, &requirement))
            return false;
        PUSH(metadata->requires, requirement);
    }
    return true;
}

Metadata *metadata_parse(Str text)
{
    Metadata *metadata = NEW(Metadata);
    take(&text, "\xef\xbb\xbf");
    bool ok = is_utf8(text) || fail(STATUS_REFUSED, "it is not UTF-8");
    for (Str key, value; ok && take_header(&text, &key, &value);)
        ok = apply_header(metadata, key, value);
    if (ok && metadata->name && metadata->version)
        return metadata;
    set_error(STATUS_REFUSED, "bad METADATA: %s",
              ok ? "it has no valid Name and Version" : last_error()->message);
    return NULL;
}

static char *take_csv_field(Str *line)
{
    if (!take(line, "\""))
        return (char *)str_copy(take_field(line, ','));
    Buffer field = {0};
    for (append_slice(&field, take_field(line, '"')); take(line, "\"");) {
        PUSH(field, '"');
        append_slice(&field, take_field(line, '"'));
    }
    take_field(line, ',');
    return (char *)buffer_text(&field);
}

bool take_record_row(Str *rest, RecordRow *row)
{
    Str line = {0};
    take(rest, "\xef\xbb\xbf");
    while (!str_trim(line).size)
        if (!take_line(rest, &line))
            return false;
    char *path = take_csv_field(&line), *hash = take_csv_field(&line);
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    for (size_t size = strlen(hash); size && hash[size - 1] == '=';)
        hash[--size] = 0;
    uint64_t size;
    take_while(&line, " \"");
    bool sized = take_number(&line, &size) && size <= INT64_MAX;
    *row = (RecordRow){path, strchr(hash, '=') ? hash : "", sized ? (int64_t)size : -1};
    return true;
}

void append_record_row(Buffer *text, RecordRow row)
{
    if (strpbrk(row.path, ",\"")) {
        PUSH(*text, '"');
        for (const char *at = row.path; *at; at++)
            append_slice(text, *at == '"' ? str("\"\"") : (Str){at, 1});
        PUSH(*text, '"');
    } else {
        append_slice(text, str(row.path));
    }
    PUSH(*text, ',');
    append_slice(text, str(row.hash));
    append_slice(text, str(row.size < 0 ? ",\n" : format(",%" PRId64 "\n", row.size)));
}
