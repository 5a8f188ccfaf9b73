// Slices that parsers consume, and strings built in the arena.
#pragma once

#include "base/arena.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
// For a slice in a "%.*s" format.
#define SLICE(slice) (int)(slice).size, (slice).data

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SPACES " \t\r\n\f\v"

typedef struct {
    const char *data;
    size_t size;
} Str;
typedef LIST(const char *) Strings;
typedef LIST(char) Buffer;

Str str(const char *text);
const char *str_copy(Str slice);
Str str_from(Str slice, size_t start);
Str str_trim(Str slice);
bool str_is(Str slice, const char *text);
bool str_is_any_case(Str slice, const char *text);

// Each of these moves `*rest` past what it takes.
bool take(Str *rest, const char *prefix);
bool take_any_case(Str *rest, const char *prefix);
Str take_while(Str *rest, const char *characters);
Str take_until(Str *rest, const char *characters);
// Up to the separator, which is dropped; everything if there is none.
Str take_field(Str *rest, char separator);
// Drops everything up to and including `needle`.
bool take_past(Str *rest, const char *needle);
bool take_line(Str *rest, Str *line);
bool take_number(Str *rest, uint64_t *number);

// The little-endian number of `width` bytes at `offset`; 0 past the end.
uint64_t little_endian(Str bytes, size_t offset, size_t width);

bool same(const char *left, const char *right);
bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
bool consists_of(const char *text, const char *characters);
bool has_word(const char *words, const char *word);
const char *lower_case(const char *text);
// Compares runs of digits as numbers: driver 580.142 is above 580.95.05, and 580 equals 580.0.
int compare_dotted(const char *left, const char *right);
// The length of the UTF-8 sequence that starts the slice; 0 if it is malformed.
size_t utf8_sequence(Str slice);
bool is_utf8(Str slice);
// A file as an editor saved it, as UTF-8 without a byte-order mark.
Str decode_text(Str bytes);

PRINTF_LIKE(1) const char *format(const char *pattern, ...);
const char *format_list(const char *pattern, va_list arguments);
// Rewinds the arena to the mark, and keeps only a copy of the text.
const char *keep_only(const char *text, ArenaMark mark);
void keep_texts(const char **texts[], size_t count, ArenaMark mark);
const char *format_size(uint64_t bytes);
PRINTF_LIKE(2) void append(Buffer *buffer, const char *pattern, ...);
void append_slice(Buffer *buffer, Str slice);
const char *buffer_text(const Buffer *buffer);

Strings split(const char *text, const char *separators);
const char *join(Strings strings, const char *separator);
bool strings_have(Strings strings, const char *text);
void strings_add(Strings *strings, const char *text);
int compare_strings(const void *left, const void *right);
// As one word of a POSIX shell command.
const char *shell_quote(const char *text);
