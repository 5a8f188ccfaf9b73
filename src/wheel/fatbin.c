#include "wheel/fatbin.h"

#include "base/path.h"
#include "net/url.h"

#define CONTAINER_MAGIC 0xba55ed50U
#define ENTRY_HEADER 64
#define MAX_TARGETS 200
#define MAX_PADDING (64 * KIB)
#define ELF_NEEDED 1

bool is_library_name(const char *name)
{
    name = path_name(name);
    return ends_with(name, ".so") || strstr(name, ".so.") || ends_with(name, ".dll") ||
           ends_with(name, ".pyd");
}

bool is_vendored_library(const char *name)
{
    static const char *const nvidia[] = {"nvjpeg", "nvrtc",    "nccl",    "npp",
                                         "cublas", "cudart",   "cudnn",   "cufft",
                                         "curand", "cusolver", "cusparse"};
    Str file = str(path_name(name));
    take(&file, "lib");
    for (size_t i = 0; i < COUNT(nvidia); i++)
        if (take(&file, nvidia[i]))
            return true;
    return strstr(name, ".libs/");
}

bool is_torch_cuda_library(const char *name)
{
    return has_word("libtorch_cuda.so libtorch_cuda_cu.so torch_cuda.dll torch_cuda_cu.dll",
                    path_name(name));
}

// Empty where the file has no such bytes, which then read as zeros.
static Str bytes_at(Source *library, uint64_t offset, uint64_t size)
{
    Str bytes;
    bool inside = offset <= library->size && size <= SMALLER(library->size - offset, 8 * MIB);
    return inside && source_read(library, (Span){offset, offset + size}, &bytes) ? bytes : str("");
}

static Span section_span(const Source *library, uint64_t offset, uint64_t size)
{
    offset = SMALLER(offset, library->size);
    return (Span){offset, offset + SMALLER(size, library->size - offset)};
}

static bool has_name(Str names, uint64_t offset, const char *name)
{
    Str rest = str_from(names, (size_t)offset);
    return take(&rest, name) && rest.size && !*rest.data;
}

static Span find_in_elf(Source *library, Str header, const char *name)
{
    size_t entry_size = (size_t)little_endian(header, 58, 2);
    Str table =
        bytes_at(library, little_endian(header, 40, 8), entry_size * little_endian(header, 60, 2));
    Str entry = str_from(table, entry_size * (size_t)little_endian(header, 62, 2));
    Str names = bytes_at(library, little_endian(entry, 24, 8), little_endian(entry, 32, 8));
    for (entry = table; entry.size; entry = str_from(entry, entry_size))
        if (has_name(names, little_endian(entry, 0, 4), name))
            return section_span(library, little_endian(entry, 24, 8), little_endian(entry, 32, 8));
    return (Span){0};
}

static Span find_in_pe(Source *library, Str dos_header)
{
    uint64_t start = little_endian(dos_header, 60, 4);
    Str header = bytes_at(library, start, 24);
    if (little_endian(header, 0, 4) != 0x4550)
        return (Span){0};
    Str table = bytes_at(library, start + 24 + little_endian(header, 20, 2),
                         40 * little_endian(header, 6, 2));
    for (; table.size; table = str_from(table, 40))
        if (!memcmp(table.data, ".nv_fatb", 8))
            return section_span(library, little_endian(table, 20, 4), little_endian(table, 16, 4));
    return (Span){0};
}

// Reads a header into `buffer`, so that a walk of many thousands allocates nothing.
static Str header_at(Source *library, uint64_t offset, size_t size, char *buffer)
{
    if (library->file == NO_HANDLE)
        return bytes_at(library, offset, size);
    return (Str){buffer, read_at(library->file, offset, buffer, size) ? size : 0};
}

static void count_entries(Source *library, Span span, Kernels *kernels)
{
    char buffer[ENTRY_HEADER];
    while (span.end - span.start >= ENTRY_HEADER && kernels->count < MAX_TARGETS) {
        Str entry = header_at(library, span.start, ENTRY_HEADER, buffer);
        uint64_t kind = little_endian(entry, 0, 2), header_size = little_endian(entry, 4, 4);
        uint64_t payload = little_endian(entry, 8, 8), target = little_endian(entry, 28, 4);
        uint64_t flags = little_endian(entry, 40, 8), left = span.end - span.start;
        if (header_size < ENTRY_HEADER || header_size > left || payload > left - header_size)
            return;
        char suffix = (char)(flags & 0x100000 ? 'a' : flags & 0x200000 ? 'f' : 0);
        if ((kind == 1 || kind == 2) && target && target < 1000)
            kernels_add(kernels, (Kernel){(int)target, suffix, kind == 1, 1});
        span.start += header_size + payload;
    }
}

static Kernels walk_containers(Source *library, Span section)
{
    Kernels kernels = {0};
    char buffer[16];
    uint64_t padding = 0;
    for (uint64_t at = section.start; at + sizeof buffer <= section.end; at = (at + 7) & ~7ULL) {
        Str container = header_at(library, at, sizeof buffer, buffer);
        uint64_t header_size = little_endian(container, 6, 2);
        uint64_t size = little_endian(container, 8, 8), left = section.end - at;
        // The linker may pad between containers.
        if (container.size && !little_endian(container, 0, 8) && (padding += 8) <= MAX_PADDING) {
            at += 8;
            continue;
        }
        if (little_endian(container, 0, 4) != CONTAINER_MAGIC || header_size < sizeof buffer ||
            header_size > left || size > left - header_size)
            break;
        count_entries(library, (Span){at + header_size, at + header_size + size}, &kernels);
        at += header_size + size;
        padding = 0;
    }
    return kernels;
}

Kernels library_kernels(Source *library)
{
    Str header = bytes_at(library, 0, 64), magic = header;
    if (take(&magic, "\177ELF\2\1"))
        return walk_containers(library, find_in_elf(library, header, ".nv_fatbin"));
    return take(&magic, "MZ") ? walk_containers(library, find_in_pe(library, header))
                              : (Kernels){0};
}

Kernels library_kernels_at(const char *path)
{
    Source *library = source_open(url_adopt(path), NULL, false);
    if (!library)
        return (Kernels){0};
    Kernels kernels = library_kernels(library);
    source_close(library);
    return kernels;
}

Strings library_needs(Source *library)
{
    Strings needed = {0};
    Str header = bytes_at(library, 0, 64);
    Span dynamic = find_in_elf(library, header, ".dynamic"),
         names = find_in_elf(library, header, ".dynstr");
    Str entries = bytes_at(library, dynamic.start, SMALLER(dynamic.end - dynamic.start, 16 * KIB));
    for (; entries.size; entries = str_from(entries, 16)) {
        uint64_t offset = little_endian(entries, 8, 8), size = names.end - names.start;
        if (little_endian(entries, 0, 8) == ELF_NEEDED && offset < size)
            PUSH(needed,
                 str_copy(bytes_at(library, names.start + offset, SMALLER(size - offset, 255))));
    }
    return needed;
}

Strings library_needs_at(const char *path)
{
    Source *library = source_open(url_adopt(path), NULL, false);
    if (!library)
        return (Strings){0};
    Strings needed = library_needs(library);
    source_close(library);
    return needed;
}
