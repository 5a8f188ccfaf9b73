#include "base/json.h"

#include "base/threads.h"

static void keep(void *memory)
{
    (void)memory;
}

void json_setup(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate, keep});
}

Json *json_take(Str *rest)
{
    // The parser keeps its last error in a global.
    static Monitor parser = MONITOR_INIT;
    const char *end = rest->data;
    monitor_enter(&parser);
    Json *json = cJSON_ParseWithLengthOpts(rest->data, rest->size, &end, false);
    monitor_leave(&parser);
    *rest = str_from(*rest, (size_t)(end - rest->data));
    return json;
}

Json *json_parse(Str text)
{
    Json *json = json_take(&text);
    return str_trim(text).size ? NULL : json;
}

const char *json_print(const Json *json)
{
    // Untouched pages cost nothing, whereas each outgrown buffer would stay in the arena.
    char small[4 * KIB];
    if (cJSON_PrintPreallocated((Json *)json, small, sizeof small, false))
        return str_copy(str(small));
    return cJSON_PrintBuffered(json, (int)(32 * MIB), false);
}

Json *json_get(const Json *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

const char *json_text(const Json *object, const char *key)
{
    const char *text = cJSON_GetStringValue(json_get(object, key));
    return text ? text : "";
}

int json_int(const Json *object, const char *key)
{
    const Json *value = json_get(object, key);
    return cJSON_IsNumber(value) ? value->valueint : 0;
}

bool json_flag(const Json *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

Strings json_strings(const Json *object, const char *key)
{
    Strings strings = {0};
    EACH_JSON(item, json_get(object, key))
        if (cJSON_IsString(item))
            PUSH(strings, item->valuestring);
    return strings;
}

void json_set_text(Json *object, const char *key, const char *text)
{
    cJSON_AddItemToObject(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_set_number(Json *object, const char *key, double number)
{
    cJSON_AddNumberToObject(object, key, number);
}

void json_set_flag(Json *object, const char *key, bool flag)
{
    cJSON_AddBoolToObject(object, key, flag);
}

void json_set_strings(Json *object, const char *key, Strings strings)
{
    Json *array = cJSON_AddArrayToObject(object, key);
    EACH(const char *, text, strings)
        cJSON_AddItemToArray(array, cJSON_CreateStringReference(*text));
}

Json *json_push(Json *array)
{
    Json *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}
