#include "base/path.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

const char *path_join(const char *folder, const char *name)
{
    if (*name == '/')
        return name;
    size_t folder_size = strlen(folder), name_size = strlen(name);
    char *path = allocate(folder_size + name_size + 2);
    memcpy(path, folder, folder_size + 1);
    if (folder_size && folder[folder_size - 1] != '/')
        path[folder_size++] = '/';
    memcpy(path + folder_size, name, name_size + 1);
    return path;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return !slash ? "." : slash == path ? "/" : str_copy((Str){path, (size_t)(slash - path)});
}

const char *path_clean(const char *path)
{
    char *clean = allocate(strlen(path) + 2);
    size_t root = *path == '/', size = root, depth = 0;
    clean[0] = '/';
    for (Str rest = str(path); rest.size;) {
        Str part = take_field(&rest, '/');
        bool up = str_is(part, "..");
        if (up && depth) {
            while (size > root && clean[--size] != '/')
                continue;
            depth--;
        } else if (part.size && !str_is(part, ".") && !(up && root)) {
            if (size > root)
                clean[size++] = '/';
            memcpy(clean + size, part.data, part.size);
            size += part.size;
            depth += !up;
        }
    }
    clean[size] = 0;
    return size ? clean : ".";
}

bool path_is_inside(const char *path, const char *folder)
{
    size_t size = same(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/';
}

bool path_share_folder(const char *left, const char *right)
{
    size_t size = (size_t)(path_name(left) - left);
    return path_name(right) == right + size && !strncmp(left, right, size);
}

const char *path_relative(const char *path, const char *folder)
{
    const char *up = "";
    for (; !path_is_inside(path, folder); folder = path_parent(folder))
        up = format("../%s", up);
    const char *below = path + strlen(folder) + !same(folder, "/");
    return *up ? path_join(up, below) : below;
}

const char *path_absolute(const char *path)
{
    char here[PATH_MAX];
    return path_clean(*path != '/' && getcwd(here, sizeof here) ? path_join(here, path) : path);
}

const char *path_real(const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        return str_copy(str(real));
    path = path_absolute(path);
    return *path == '/' ? path_join(path_real(path_parent(path)), path_name(path)) : path;
}
