#include "base/ini.h"

IniEntries ini_parse(Str text, const char *separators, bool continued)
{
    IniEntries entries = {0};
    const char *section = "";
    size_t key_indent = SIZE_MAX;
    text = decode_text(text);
    for (Str line; take_line(&text, &line);) {
        size_t indent = take_while(&line, " \t").size;
        if (!(line = str_trim(line)).size || take(&line, "#") || take(&line, ";"))
            continue;
        if (continued && entries.count && indent > key_indent) {
            LAST(entries).value = format("%s%s%.*s", LAST(entries).value,
                                         *LAST(entries).value ? "\n" : "", SLICE(line));
        } else if (take(&line, "[")) {
            section = str_copy(str_trim(take_field(&line, ']')));
            key_indent = SIZE_MAX;
        } else {
            const char *key = str_copy(str_trim(take_until(&line, separators)));
            PUSH(entries, (IniEntry){section, key, str_copy(str_trim(str_from(line, 1)))});
            key_indent = indent;
        }
    }
    return entries;
}
