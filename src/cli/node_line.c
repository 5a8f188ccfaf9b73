#include "cli/node_line.h"

#include "base/files.h"
#include "base/process.h"

#define SHORTEST_CLIP 16

bool srun_joins_output(void)
{
    const char *tasks = variable("SLURM_STEP_NUM_TASKS"), *task = variable("SLURM_TASK_PID");
    if (!tasks || !task || (same(tasks, "1") && !variable("SLURM_LABELIO")))
        return false;
    // A file, or a pipe inside the task, takes any length. A container may hide the task's process.
    FileInfo ours = handle_info(1), its = file_info(format("/proc/%s/fd/1", task));
    return !ours.is_file && (!its.exists || (its.device == ours.device && its.inode == ours.inode));
}

static void drop_repeats(Json *list)
{
    for (Json *item = list ? list->child : NULL; item; item = item->next)
        for (Json *other = item->next, *next; other; other = next) {
            next = other->next;
            if (cJSON_Compare(item, other, true))
                cJSON_DetachItemViaPointer(list, other);
        }
}

static void leave_out(Json *line, Str part)
{
    const char *key = str_copy(take_until(&part, ".["));
    Json *value = json_get(line, key);
    if (!take(&part, ".")) {
        if (part.size)
            drop_repeats(value);
        else
            cJSON_DetachItemViaPointer(line, value);
    } else if (cJSON_IsArray(value)) {
        for (Json *item = value->child; item; item = item->next)
            leave_out(item, part);
    } else {
        leave_out(value, part);
    }
}

static void clip_texts(Json *json, size_t most)
{
    if (cJSON_IsString(json) && strlen(json->valuestring) > most) {
        size_t size = most - strlen("...");
        while (size && ((uint8_t)json->valuestring[size] & 0xc0) == 0x80)
            size--;
        json->valuestring = (char *)format("%.*s...", (int)size, json->valuestring);
    }
    for (Json *item = json->child; item; item = item->next)
        clip_texts(item, most);
}

void shorten_line(Json *line, Strings expendable, bool (*is_short)(const Json *))
{
    if (is_short(line))
        return;
    json_set_flag(line, "shortened", true);
    EACH(const char *, part, expendable)
        if (!is_short(line))
            leave_out(line, str(*part));
    for (size_t most = 512; most >= SHORTEST_CLIP && !is_short(line); most /= 2)
        clip_texts(line, most);
}
