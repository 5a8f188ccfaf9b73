// The file system.
#pragma once

#include "base/error.h"

// An open file or folder.
typedef int Handle;
#define NO_HANDLE (-1)
extern const Handle WORKING_FOLDER;

typedef struct {
    bool exists, is_folder, is_file, is_executable;
    uint64_t size, device, inode;
    int64_t modified; // nanoseconds since 1970
} FileInfo;

FileInfo file_info(const char *path);
// These two describe a symbolic link itself.
FileInfo link_info(const char *path);
FileInfo link_info_at(Handle folder, const char *name);
FileInfo handle_info(Handle file);
bool file_exists(const char *path);
bool is_writable(const char *path);
uint64_t free_space(const char *path);

bool open_file(const char *path, Handle *file);
bool open_folder(const char *path, Handle *folder);
// Fails if the name is taken, so that nothing is ever written through a hard link.
bool create_file_at(Handle folder, const char *name, bool executable, Handle *file);
// A file with no name, gone when it is closed.
bool create_scratch_file(const char *folder, Handle *file);
// A path at which this process can read the bytes, which touch no disk; NULL on failure.
const char *memory_file(Str bytes);
void close_handle(Handle handle);
// Closes a file that was written, which is where some file systems report a full disk.
bool close_written(Handle file);
bool read_at(Handle file, uint64_t offset, void *buffer, size_t size);
bool write_all(Handle file, Str bytes);
bool write_at(Handle file, uint64_t offset, Str bytes);

// The bytes are followed by a zero. Pipes and /proc files work too.
bool read_file(const char *path, size_t limit, Str *bytes);
// The same for a regular file that is needed only for a moment, outside the arena.
bool borrow_file(const char *path, size_t limit, Str *bytes);
void give_back_file(Str bytes);
// A small file's text, trimmed; NULL if it cannot be read.
const char *read_text(const char *path);
bool write_new_file(const char *path, Str bytes, bool executable);
bool append_to_file(const char *path, Str bytes);
// Readers see the old content or the new. A durable file also survives a power loss.
bool replace_file(const char *path, Str bytes, bool durable);
void touch_file(const char *path);

typedef enum { BY_REFLINK, BY_HARD_LINK, BY_COPY } LinkMethod;
// Tries `*method`, then the dearer ones, and leaves there the one to try next time.
bool link_file(Handle from_folder, const char *from, Handle to_folder, const char *to,
               LinkMethod *method);
bool move_path(const char *from, const char *to);
bool make_folders(const char *path);
// A new folder whose name starts with `prefix`, or NULL.
const char *make_unique_folder(const char *prefix);
// A new temporary folder that only this user can enter, or NULL.
const char *make_private_folder(void);
const char *temporary_root(void);
// Sorted; empty if the folder cannot be read.
Strings list_folder(const char *path);
// Adds the path of every file and link at or below `path`.
void list_tree(const char *path, Strings *paths);
bool remove_empty_folder(const char *path);
// A file, a link, or a folder with all that it holds.
bool remove_tree(const char *path);
uint64_t tree_size(const char *path);

// Holds an advisory lock until the handle closes. Reports `waiting_for`, if given, before waiting.
bool lock_file(const char *path, bool exclusive, const char *waiting_for, Handle *lock);
