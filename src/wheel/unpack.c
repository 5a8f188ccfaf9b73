#include "wheel/unpack.h"

#include "base/path.h"
#include "wheel/archive_pass.h"
#include "wheel/fatbin.h"
#include "wheel/member.h"

#define MAX_DECODERS 4

typedef struct {
    const Zip *zip;
    UnpackOptions options;
    Stream *stream;
    Handle folder;
    atomic_size_t next_member;
    UnpackedFile *results; // one for each member
    const char *sha256;
    Strings other_algorithms;
    size_t decoders, readers;
    ArchivePass pass; // the last reader's
} Job;

typedef struct {
    Job *job;
    size_t reader;
    Hasher *hasher;
    Handle file;
    ArchivePass *pass; // if this decoder hashes the archive too
    LIST(Hasher *) other_hashers;
} Worker;

static bool peek_stream(void *context, uint64_t offset, Str *bytes)
{
    Worker *worker = context;
    const atomic_bool *abandon = worker->job->options.abandon;
    if (abandon && *abandon)
        return fail(STATUS_OTHER, "abandoned");
    return worker->pass ? archive_pass_peek(worker->pass, offset, bytes)
                        : stream_peek(worker->job->stream, worker->reader, offset, bytes);
}

static bool hash_and_write(void *context, Str bytes)
{
    Worker *worker = context;
    if (worker->pass)
        archive_pass_hash_beside(worker->pass, worker->hasher, bytes);
    else
        hasher_add(worker->hasher, bytes);
    EACH(Hasher *, hasher, worker->other_hashers)
        hasher_add(*hasher, bytes);
    return worker->file == NO_HANDLE || write_all(worker->file, bytes);
}

static bool close_output(Handle *output, bool ok)
{
    Handle file = *output;
    *output = NO_HANDLE;
    if (file != NO_HANDLE && ok)
        return close_written(file);
    close_handle(file);
    return ok;
}

static const char *finish_other_hashes(Worker *worker)
{
    Strings hashes = {0};
    EACH(Hasher *, hasher, worker->other_hashers)
        PUSH(hashes, hasher_finish_record(*hasher));
    return hashes.count ? join(hashes, " ") : NULL;
}

static bool unpack_member(Worker *worker, Decoder *decoder, size_t index)
{
    Job *job = worker->job;
    const Member *member = &job->zip->members.items[index];
    bool library = is_library_name(member->name);
    bool written = job->options.folder && !member->is_folder && !member->is_repeat;
    if (job->options.libraries_only && !library)
        return true;
    if (written && !create_file_at(job->folder, member->name, member->executable, &worker->file))
        return false;
    MemberIo io = {peek_stream, hash_and_write, worker};
    if (!close_output(&worker->file, member_decode(decoder, member, io)))
        return false;
    UnpackedFile *result = &job->results[index];
    *result = (UnpackedFile){.name = member->name,
                             .size = member->size,
                             .hash = hasher_finish_record(worker->hasher),
                             .other_hashes = finish_other_hashes(worker),
                             .executable = member->executable};
    if (written)
        result->modified = link_info_at(job->folder, member->name).modified;
    if (written && library)
        result->kernels =
            kernels_text(library_kernels_at(path_join(job->options.folder, member->name)));
    return true;
}

static bool decode_members(Worker *worker)
{
    Decoder *decoder = decoder_new();
    EACH(const char *, algorithm, worker->job->other_algorithms)
        PUSH(worker->other_hashers, hasher_named(*algorithm));
    bool ok = true;
    for (size_t index;
         ok && (index = worker->job->next_member++) < worker->job->zip->members.count;)
        ok = unpack_member(worker, decoder, index);
    EACH(Hasher *, hasher, worker->other_hashers)
        hasher_free(*hasher);
    decoder_free(decoder);
    return ok;
}

static bool run_reader(void *context, size_t reader)
{
    Job *job = context;
    bool hashes_archive = reader == job->readers - 1 && !job->options.libraries_only;
    Worker worker = {job, reader, hasher_new(), NO_HANDLE, hashes_archive ? &job->pass : NULL, {0}};
    bool ok = (reader >= job->decoders || decode_members(&worker)) &&
              (!hashes_archive ||
               close_output(&job->pass.copy, archive_pass_finish(&job->pass, &job->sha256)));
    stream_leave(job->stream, reader, ok);
    hasher_free(worker.hasher);
    return true;
}

// One thread does a wheel with the least work. More pay only where it would keep the others
// waiting.
static void choose_threads(Job *job, Load load)
{
    uint64_t size = job->zip->source->size;
    bool is_alone = size < MIB || size * processor_count() <= load.bytes;
    job->decoders = is_alone ? 1 : SMALLER(processor_count(), MAX_DECODERS);
    job->readers = job->decoders + (!is_alone && !job->options.libraries_only);
}

static bool make_outputs(Job *job)
{
    const char *root = job->options.folder, *copy = job->options.archive_copy;
    if (copy && !create_file_at(WORKING_FOLDER, copy, false, &job->pass.copy))
        return false;
    if (!root)
        return true;
    if (!make_folders(root) || !open_folder(root, &job->folder))
        return false;
    EACH(const char *, folder, job->zip->folders)
        if (!make_folders(path_join(root, *folder)))
            return false;
    return true;
}

static bool collect(const Job *job, Unpacked *unpacked)
{
    const Member *members = job->zip->members.items;
    EACH(const Member, member, job->zip->members) {
        const char *hash = job->results[member - members].hash;
        if (member->is_repeat &&
            !same(hash, job->results[zip_find(job->zip, member->name) - members].hash))
            return fail(STATUS_REFUSED, "%s appears twice, with different content", member->name);
    }
    unpacked->files.items = job->results;
    EACH(const Member, member, job->zip->members)
        if (!member->is_folder && !member->is_repeat && job->results[member - members].name)
            unpacked->files.items[unpacked->files.count++] = job->results[member - members];
    return true;
}

bool wheel_unpack(const Wheel *wheel, UnpackOptions options, Unpacked *unpacked)
{
    const Zip *zip = wheel->zip;
    Job job = {.zip = zip,
               .options = options,
               .folder = NO_HANDLE,
               .results = NEW_ARRAY(UnpackedFile, zip->members.count)};
    // What is not written cannot be read again for a RECORD row that needs another hash.
    if (!options.folder && !options.libraries_only &&
        !find_other_hashes(wheel, &job.other_algorithms))
        return fail_within("%s", wheel->name.file);
    Load load = options.load.bytes ? options.load : (Load){zip->source->size, zip->members.count};
    choose_threads(&job, load);
    job.stream = stream_open(zip->source, zip->directory.start, load, job.readers, options.spool);
    job.pass = (ArchivePass){.zip = zip,
                             .stream = job.stream,
                             .reader = job.readers - 1,
                             .hasher = hasher_new(),
                             .copy = NO_HANDLE,
                             .progress = options.progress};
    if (make_outputs(&job))
        run_parallel(job.readers, job.readers, run_reader, &job);
    else
        stream_leave(job.stream, 0, false);
    hasher_free(job.pass.hasher);
    close_handle(job.pass.copy);
    close_handle(job.folder);
    *unpacked =
        (Unpacked){.folder = options.folder, .sha256 = job.sha256, .dist_info = wheel->dist_info};
    return (stream_close(job.stream) && collect(&job, unpacked)) ||
           fail_within("%s", wheel->name.file);
}
