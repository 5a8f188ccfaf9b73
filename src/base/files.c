#include "base/files.h"

#include "base/path.h"
#include "base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

const Handle WORKING_FOLDER = AT_FDCWD;

static FileInfo info_at(Handle folder, const char *name, int flags)
{
    struct stat status;
    if (fstatat(folder, name, &status, flags) != 0)
        return (FileInfo){0};
    return (FileInfo){
        .exists = true,
        .is_folder = S_ISDIR(status.st_mode),
        .is_file = S_ISREG(status.st_mode),
        .is_executable = status.st_mode & 0111,
        .size = (uint64_t)status.st_size,
        .device = status.st_dev,
        .inode = status.st_ino,
        .modified = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec,
    };
}

FileInfo file_info(const char *path)
{
    return info_at(AT_FDCWD, path, 0);
}

FileInfo link_info(const char *path)
{
    return link_info_at(AT_FDCWD, path);
}

FileInfo link_info_at(Handle folder, const char *name)
{
    return info_at(folder, name, AT_SYMLINK_NOFOLLOW);
}

FileInfo handle_info(Handle file)
{
    return info_at(file, "", AT_EMPTY_PATH);
}

bool file_exists(const char *path)
{
    return file_info(path).exists;
}

bool is_writable(const char *path)
{
    return access(path, W_OK) == 0;
}

uint64_t free_space(const char *path)
{
    // Some network file systems report no size at all.
    struct statvfs status;
    bool known = statvfs(path, &status) == 0 && status.f_blocks;
    return known ? (uint64_t)status.f_bavail * status.f_frsize : UINT64_MAX;
}

bool open_file(const char *path, Handle *file)
{
    *file = open(path, O_RDONLY | O_CLOEXEC);
    return *file >= 0 || fail_system("cannot open %s", path);
}

bool open_folder(const char *path, Handle *folder)
{
    *folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return *folder >= 0 || fail_system("cannot open %s", path);
}

bool create_file_at(Handle folder, const char *name, bool executable, Handle *file)
{
    *file = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, executable ? 0777 : 0666);
    return *file >= 0 || fail_system("cannot create %s", name);
}

bool create_scratch_file(const char *folder, Handle *file)
{
    char *path = (char *)format("%s/torchpick-XXXXXX", folder);
    *file = mkostemp(path, O_CLOEXEC);
    return (*file >= 0 && unlink(path) == 0) || fail_system("cannot create %s", path);
}

const char *memory_file(Str bytes)
{
    Handle file = memfd_create("torchpick", MFD_CLOEXEC);
    return write_all(file, bytes) ? format("/proc/self/fd/%d", file) : NULL;
}

void close_handle(Handle handle)
{
    if (handle >= 0)
        close(handle);
}

bool close_written(Handle file)
{
    return close(file) == 0 || fail_system("cannot write");
}

bool read_at(Handle file, uint64_t offset, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(file, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count <= 0)
            return count ? fail_system("cannot read") : fail(STATUS_OTHER, "the file has shrunk");
        done += (size_t)count;
    }
    return true;
}

bool write_all(Handle file, Str bytes)
{
    while (bytes.size) {
        ssize_t count = write(file, bytes.data, bytes.size);
        if (count < 0)
            return fail_system("cannot write");
        bytes = str_from(bytes, (size_t)count);
    }
    return true;
}

bool write_at(Handle file, uint64_t offset, Str bytes)
{
    return lseek(file, (off_t)offset, SEEK_SET) >= 0 ? write_all(file, bytes)
                                                     : fail_system("cannot write");
}

bool read_file(const char *path, size_t limit, Str *bytes)
{
    Handle file;
    if (!open_file(path, &file))
        return false;
    uint64_t expected = handle_info(file).size;
    size_t capacity = (size_t)SMALLER(expected, limit) + 256, size = 0;
    char *data = expected > limit ? NULL : allocate(capacity + 1);
    ssize_t count = 0;
    while (data && size <= limit && (count = read(file, data + size, capacity - size)) > 0)
        if ((size += (size_t)count) == capacity)
            data = memcpy(allocate((capacity *= 2) + 1), data, size);
    bool ok = count >= 0 || fail_system("cannot read %s", path);
    close(file);
    *bytes = (Str){data, size};
    if (!data || size > limit)
        return fail(STATUS_OTHER, "%s is over the limit of %s", path, format_size(limit));
    return ok;
}

bool borrow_file(const char *path, size_t limit, Str *bytes)
{
    Handle file;
    if (!open_file(path, &file))
        return false;
    uint64_t size = handle_info(file).size;
    char *data = size <= limit ? reallocate(NULL, (size_t)size) : NULL;
    bool ok = data ? read_at(file, 0, data, (size_t)size)
                   : fail(STATUS_OTHER, "%s is over the limit of %s", path, format_size(limit));
    close(file);
    *bytes = (Str){data, (size_t)size};
    if (!ok)
        give_back_file(*bytes);
    return ok;
}

void give_back_file(Str bytes)
{
    free((void *)bytes.data);
}

const char *read_text(const char *path)
{
    Str bytes;
    return read_file(path, 4 * MIB, &bytes) ? str_copy(str_trim(decode_text(bytes))) : NULL;
}

static bool write_file(const char *path, int flags, mode_t mode, Str bytes)
{
    Handle file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, mode);
    if (file < 0)
        return fail_system("cannot create %s", path);
    bool written = write_all(file, bytes);
    return (close_written(file) && written) || fail_within("%s", path);
}

bool write_new_file(const char *path, Str bytes, bool executable)
{
    return write_file(path, O_EXCL, executable ? 0777 : 0666, bytes);
}

bool append_to_file(const char *path, Str bytes)
{
    return write_file(path, O_APPEND, 0666, bytes);
}

bool replace_file(const char *path, Str bytes, bool durable)
{
    const char *draft = format("%s.%s.part", path, unique_name());
    if (write_file(draft, O_EXCL | (durable ? O_DSYNC : 0), 0666, bytes) && move_path(draft, path))
        return true;
    unlink(draft);
    return false;
}

void touch_file(const char *path)
{
    utimensat(AT_FDCWD, path, NULL, 0);
}

static bool copy_content(Handle from, Handle to)
{
    for (ssize_t count; (count = sendfile(to, from, NULL, 64 * MIB));)
        if (count < 0)
            return fail_system("cannot write");
    return true;
}

static bool duplicate_file(Handle from_folder, const char *from, Handle to_folder, const char *to,
                           bool by_reflink)
{
    Handle source = openat(from_folder, from, O_RDONLY | O_CLOEXEC), target;
    if (source < 0)
        return fail_system("cannot open %s", from);
    bool ok = create_file_at(to_folder, to, handle_info(source).is_executable, &target);
    if (ok) {
        ok = by_reflink ? ioctl(target, FICLONE, source) == 0 : copy_content(source, target);
        ok = close_written(target) && ok;
        if (!ok)
            unlinkat(to_folder, to, 0);
    }
    close(source);
    return ok;
}

bool link_file(Handle from_folder, const char *from, Handle to_folder, const char *to,
               LinkMethod *method)
{
    if (*method == BY_REFLINK && duplicate_file(from_folder, from, to_folder, to, true))
        return true;
    if (*method != BY_COPY) {
        *method = BY_HARD_LINK;
        if (linkat(from_folder, from, to_folder, to, 0) == 0)
            return true;
        if (errno != EMLINK)
            *method = BY_COPY;
    }
    return duplicate_file(from_folder, from, to_folder, to, false);
}

bool move_path(const char *from, const char *to)
{
    return rename(from, to) == 0 || fail_system("cannot move %s to %s", from, to);
}

bool make_folders(const char *path)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    if (errno == ENOENT && !same(path, path_parent(path))) {
        if (!make_folders(path_parent(path)))
            return false;
        if (mkdir(path, 0777) == 0 || errno == EEXIST)
            return true;
    }
    return fail_system("cannot create %s", path);
}

const char *make_unique_folder(const char *prefix)
{
    const char *path = format("%s%s", prefix, unique_name());
    return make_folders(path) ? path : NULL;
}

const char *make_private_folder(void)
{
    const char *path = mkdtemp((char *)format("%s/torchpick-XXXXXX", temporary_root()));
    if (!path)
        set_system_error("cannot create a folder in %s", temporary_root());
    return path;
}

const char *temporary_root(void)
{
    const char *root = variable("TMPDIR");
    return root ? path_absolute(root) : "/tmp";
}

Strings list_folder(const char *path)
{
    Strings names = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (!same(entry->d_name, ".") && !same(entry->d_name, ".."))
            PUSH(names, str_copy(str(entry->d_name)));
    closedir(folder);
    SORT(names, compare_strings);
    return names;
}

void list_tree(const char *path, Strings *paths)
{
    FileInfo info = link_info(path);
    Strings names = info.is_folder ? list_folder(path) : (Strings){0};
    if (info.exists && !info.is_folder)
        PUSH(*paths, path);
    EACH(const char *, name, names)
        list_tree(path_join(path, *name), paths);
}

bool remove_empty_folder(const char *path)
{
    return rmdir(path) == 0;
}

static int remove_visited(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)walk;
    return (kind == FTW_DP ? rmdir(path) : unlink(path)) != 0 && errno != ENOENT;
}

bool remove_tree(const char *path)
{
    return nftw(path, remove_visited, 32, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           fail_system("cannot remove %s", path);
}

static _Thread_local uint64_t visited_bytes;

static int count_visited(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)path, (void)walk;
    visited_bytes += kind == FTW_F ? (uint64_t)status->st_size : 0;
    return 0;
}

uint64_t tree_size(const char *path)
{
    visited_bytes = 0;
    nftw(path, count_visited, 32, FTW_PHYS);
    return visited_bytes;
}

bool lock_file(const char *path, bool exclusive, const char *waiting_for, Handle *lock)
{
    *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*lock < 0 && (*lock = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return fail_system("cannot lock %s", path);
    // Polling keeps the wait open to Ctrl-C in every thread.
    while (flock(*lock, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0) {
        // Cluster file systems are often mounted without locks.
        if (errno != EWOULDBLOCK) {
            report(LEVEL_DETAIL, "%s cannot be locked: %s", path, strerror(errno));
            return true;
        }
        if (waiting_for)
            report(LEVEL_NOTE, "Waiting for %s", waiting_for);
        waiting_for = NULL;
        if (!keep_going()) {
            close(*lock);
            *lock = NO_HANDLE;
            return false;
        }
        sleep_seconds(0.02);
    }
    return true;
}
