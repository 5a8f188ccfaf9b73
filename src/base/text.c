#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

Str str(const char *text)
{
    return (Str){text, strlen(text)};
}

const char *str_copy(Str slice)
{
    char *copy = allocate(slice.size + 1);
    return slice.size ? memcpy(copy, slice.data, slice.size) : copy;
}

Str str_from(Str slice, size_t start)
{
    start = SMALLER(start, slice.size);
    return start ? (Str){slice.data + start, slice.size - start} : slice;
}

static bool is_among(char character, const char *characters)
{
    return character && strchr(characters, character);
}

Str str_trim(Str slice)
{
    take_while(&slice, SPACES);
    while (slice.size && is_among(slice.data[slice.size - 1], SPACES))
        slice.size--;
    return slice;
}

bool str_is(Str slice, const char *text)
{
    return take(&slice, text) && !slice.size;
}

bool str_is_any_case(Str slice, const char *text)
{
    return take_any_case(&slice, text) && !slice.size;
}

static Str take_count(Str *rest, size_t count)
{
    Str taken = {rest->data, count};
    *rest = str_from(*rest, count);
    return taken;
}

bool take(Str *rest, const char *prefix)
{
    size_t size = strlen(prefix);
    if (size > rest->size || (size && memcmp(rest->data, prefix, size) != 0))
        return false;
    take_count(rest, size);
    return true;
}

bool take_any_case(Str *rest, const char *prefix)
{
    size_t size = strlen(prefix);
    if (size > rest->size || (size && strncasecmp(rest->data, prefix, size) != 0))
        return false;
    take_count(rest, size);
    return true;
}

Str take_while(Str *rest, const char *characters)
{
    size_t count = 0;
    while (count < rest->size && is_among(rest->data[count], characters))
        count++;
    return take_count(rest, count);
}

Str take_until(Str *rest, const char *characters)
{
    size_t count = 0;
    while (count < rest->size && !is_among(rest->data[count], characters))
        count++;
    return take_count(rest, count);
}

Str take_field(Str *rest, char separator)
{
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    Str field = take_count(rest, end ? (size_t)(end - rest->data) : rest->size);
    *rest = str_from(*rest, 1);
    return field;
}

bool take_past(Str *rest, const char *needle)
{
    size_t size = strlen(needle);
    const char *found = rest->size ? memmem(rest->data, rest->size, needle, size) : NULL;
    if (found)
        take_count(rest, (size_t)(found - rest->data) + size);
    return found;
}

bool take_line(Str *rest, Str *line)
{
    if (!rest->size)
        return false;
    *line = take_field(rest, '\n');
    if (line->size && line->data[line->size - 1] == '\r')
        line->size--;
    return true;
}

bool take_number(Str *rest, uint64_t *number)
{
    size_t count = 0;
    uint64_t value = 0;
    for (; count < rest->size && isdigit((unsigned char)rest->data[count]); count++) {
        if (value > (UINT64_MAX - 9) / 10)
            return false;
        value = value * 10 + (uint64_t)(rest->data[count] - '0');
    }
    if (count)
        *number = value;
    return take_count(rest, count).size;
}

uint64_t little_endian(Str bytes, size_t offset, size_t width)
{
    uint64_t value = 0;
    if (offset <= bytes.size && width <= bytes.size - offset)
        while (width--)
            value = value << 8 | (uint8_t)bytes.data[offset + width];
    return value;
}

bool same(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && same(text + size - suffix_size, suffix);
}

bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool has_word(const char *words, const char *word)
{
    for (Str rest = str(words); rest.size;)
        if (str_is(take_field(&rest, ' '), word))
            return true;
    return false;
}

const char *lower_case(const char *text)
{
    char *copy = allocate_copy(text, strlen(text) + 1);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

int compare_dotted(const char *left, const char *right)
{
    for (Str a = str(left), b = str(right); a.size || b.size;) {
        Str a_part = take_field(&a, '.'), b_part = take_field(&b, '.');
        uint64_t x = 0, y = 0;
        take_number(&a_part, &x);
        take_number(&b_part, &y);
        if (x != y)
            return ORDER(x, y);
    }
    return 0;
}

size_t utf8_sequence(Str slice)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t point = (unsigned char)slice.data[0];
    if (point < 0x80)
        return 1;
    size_t size = point >= 0xf0 ? 4 : point >= 0xe0 ? 3 : 2;
    if (point < 0xc0 || point > 0xf7 || size > slice.size)
        return 0;
    point &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((slice.data[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (uint32_t)(slice.data[i] & 0x3f);
    }
    return point < least[size] || point > 0x10ffff || (point >> 11) == 0x1b ? 0 : size;
}

bool is_utf8(Str slice)
{
    for (size_t size; slice.size; slice = str_from(slice, size))
        if (!(size = utf8_sequence(slice)))
            return false;
    return true;
}

static void append_code_point(Buffer *buffer, uint32_t point)
{
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    PUSH(*buffer, (char)(more ? (0xff80U >> more) | point >> (6 * more) : point));
    while (more--)
        PUSH(*buffer, (char)(0x80 | (point >> (6 * more) & 0x3f)));
}

Str decode_text(Str bytes)
{
    int big_endian = take(&bytes, "\xfe\xff");
    if (!big_endian && !take(&bytes, "\xff\xfe")) {
        take(&bytes, "\xef\xbb\xbf");
        return bytes;
    }
    Buffer text = {0};
    uint32_t high = 0;
    for (const uint8_t *at = (const uint8_t *)bytes.data; bytes.size >= 2; at += 2) {
        uint32_t unit = at[big_endian] | (uint32_t)at[!big_endian] << 8;
        if (unit >> 10 == 0x36)
            high = 0x10000 + ((unit & 0x3ff) << 10);
        else
            append_code_point(&text, unit >> 10 == 0x37 ? high | (unit & 0x3ff) : unit);
        bytes.size -= 2;
    }
    return (Str){buffer_text(&text), text.count};
}

const char *format_list(const char *pattern, va_list arguments)
{
    char small[512];
    va_list again;
    va_copy(again, arguments);
    int written = vsnprintf(small, sizeof small, pattern, again);
    va_end(again);
    size_t size = (size_t)LARGER(written, 0);
    if (size < sizeof small)
        return str_copy((Str){small, size});
    char *text = allocate(size + 1);
    (void)vsnprintf(text, size + 1, pattern, arguments);
    return text;
}

const char *format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *text = format_list(pattern, arguments);
    va_end(arguments);
    return text;
}

void keep_texts(const char **texts[], size_t count, ArenaMark mark)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(reallocate(NULL, size), *texts[i], size);
    }
    arena_rewind(mark);
    for (size_t i = 0; i < count; i++) {
        const char *saved = *texts[i];
        *texts[i] = str_copy(str(saved));
        free((void *)saved);
    }
}

const char *keep_only(const char *text, ArenaMark mark)
{
    keep_texts((const char **[]){&text}, 1, mark);
    return text;
}

const char *format_size(uint64_t bytes)
{
    double size = (double)bytes;
    return size >= 1e9   ? format("%.2f GB", size / 1e9)
           : size >= 1e6 ? format("%.1f MB", size / 1e6)
           : size >= 1e3 ? format("%.1f kB", size / 1e3)
                         : format("%.0f B", size);
}

void append_slice(Buffer *buffer, Str slice)
{
    if (buffer->count + slice.size > buffer->capacity) {
        buffer->capacity = 2 * buffer->count + slice.size;
        char *grown = allocate(buffer->capacity);
        buffer->items = buffer->count ? memcpy(grown, buffer->items, buffer->count) : grown;
    }
    if (slice.size)
        memcpy(buffer->items + buffer->count, slice.data, slice.size);
    buffer->count += slice.size;
}

void append(Buffer *buffer, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    append_slice(buffer, str(format_list(pattern, arguments)));
    va_end(arguments);
}

const char *buffer_text(const Buffer *buffer)
{
    return str_copy((Str){buffer->items, buffer->count});
}

Strings split(const char *text, const char *separators)
{
    Strings words = {0};
    Str rest = str(text ? text : "");
    for (take_while(&rest, separators); rest.size; take_while(&rest, separators))
        PUSH(words, str_copy(take_until(&rest, separators)));
    return words;
}

const char *join(Strings strings, const char *separator)
{
    Buffer text = {0};
    for (size_t i = 0; i < strings.count; i++) {
        append_slice(&text, str(i ? separator : ""));
        append_slice(&text, str(strings.items[i]));
    }
    return buffer_text(&text);
}

bool strings_have(Strings strings, const char *text)
{
    EACH(const char *, item, strings)
        if (same(*item, text))
            return true;
    return false;
}

void strings_add(Strings *strings, const char *text)
{
    if (!strings_have(*strings, text))
        PUSH(*strings, text);
}

int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char *shell_quote(const char *text)
{
    if (consists_of(text, LETTERS DIGITS "_-+=./:,@%"))
        return text;
    Buffer quoted = {0};
    for (const char *at = text; *at; at++)
        append_slice(&quoted, *at == '\'' ? str("'\\''") : (Str){at, 1});
    return format("'%s'", buffer_text(&quoted));
}
