// cJSON, allocating from the arena, with accessors that never return NULL for a missing value.
#pragma once

#include "base/text.h"

#include <cjson/cJSON.h>

typedef cJSON Json;

// Called once, before any thread starts.
void json_setup(void);
// Takes one value from the front of `*rest`; on failure `*rest` starts where the fault is.
Json *json_take(Str *rest);
Json *json_parse(Str text);
const char *json_print(const Json *json);

Json *json_get(const Json *object, const char *key);
const char *json_text(const Json *object, const char *key);
int json_int(const Json *object, const char *key);
bool json_flag(const Json *object, const char *key);
Strings json_strings(const Json *object, const char *key);

// A NULL text is JSON's null.
void json_set_text(Json *object, const char *key, const char *text);
void json_set_number(Json *object, const char *key, double number);
void json_set_flag(Json *object, const char *key, bool flag);
void json_set_strings(Json *object, const char *key, Strings strings);
// Adds an object to an array, and returns it.
Json *json_push(Json *array);

#define EACH_JSON(item, json) \
    for (const Json *item = (json) ? (json)->child : NULL; item; item = item->next)
