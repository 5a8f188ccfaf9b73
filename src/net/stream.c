#include "net/stream.h"

#include "base/path.h"
#include "base/process.h"
#include "net/http.h"

#include <inttypes.h>
#include <stdlib.h>

// Large enough that a round trip costs a capped connection little.
#define LARGEST_PIECE (3 * MIB)
#define SMALLEST_PIECE (256 * KIB)
#define MOST_PIECES 48
#define FEWEST_PIECES 16
#define MEMORY_BUDGET (220 * MIB)
#define MEMORY_PER_ENTRY 500
#define FILE_BLOCK (256 * KIB)
// A wheel that arrives within this time is cheaper to fetch again than to save twice.
#define SPOOL_AFTER_SECONDS 8
#define SPOOL_EVERY_SECONDS 2

typedef struct Piece {
    Request request; // first, so that a request leads back to its piece
    Stream *stream;
    bool ready;
    uint64_t spooled;
} Piece;

typedef struct {
    Extent view;
    uint64_t position;
    char *block;
} Reader;

struct Stream {
    Source *source;
    uint64_t size, piece_size;
    const char *spool;
    double opened;
    bool by_ranges, spooling;
    LIST(Reader) readers;
    Piece **pieces;
    size_t first_wanted; // readers may skip ahead
    size_t piece_count, first_held, next_piece, in_flight;
    Error *error;
    Stream *next;
};

// One lock guards every stream and the window.
static Monitor window = MONITOR_INIT;
static Stream *streams;
static LIST(Piece *) spare_pieces;
static size_t window_pieces, pieces_made, in_flight;
static double last_spooled;

static const char *spool_path(const Piece *piece)
{
    return format("%s/%" PRIu64, piece->stream->spool, piece->request.start);
}

static bool start_spool(const Stream *stream)
{
    Str size = str(format("%" PRIu64, stream->piece_size));
    return make_folders(stream->spool) &&
           replace_file(path_join(stream->spool, "piece-size"), size, false);
}

// A spool that does not say has pieces of the largest size.
static uint64_t spooled_piece_size(const char *spool)
{
    Str text;
    uint64_t size;
    bool is_stated = read_file(path_join(spool, "piece-size"), 32, &text) &&
                     take_number(&text, &size) && size >= SMALLEST_PIECE && size <= LARGEST_PIECE;
    return is_stated ? size : LARGEST_PIECE;
}

static void spool(Piece *piece)
{
    Stream *stream = piece->stream;
    uint64_t filled = piece->request.filled;
    if (stream->spool && !stream->spooling &&
        clock_seconds() - stream->opened > SPOOL_AFTER_SECONDS)
        stream->spooling = start_spool(stream);
    if (!stream->spool || !stream->spooling || filled == piece->spooled)
        return;
    Str fresh = str_from((Str){piece->request.into, (size_t)filled}, (size_t)piece->spooled);
    if (!append_to_file(spool_path(piece), fresh)) {
        remove_tree(stream->spool);
        stream->spool = NULL;
    }
    piece->spooled = filled;
}

static void load_spooled(Piece *piece)
{
    Handle file;
    if (!piece->stream->spool || !piece->stream->spooling || !open_file(spool_path(piece), &file))
        return;
    uint64_t size = handle_info(file).size;
    if (size <= piece->request.length && read_at(file, 0, piece->request.into, (size_t)size))
        piece->request.filled = piece->spooled = size;
    close_handle(file);
}

// On a slow line most of what has arrived lies in unfinished pieces.
static void spool_unfinished(void)
{
    if (clock_seconds() - last_spooled < SPOOL_EVERY_SECONDS)
        return;
    last_spooled = clock_seconds();
    for (Stream *stream = streams; stream; stream = stream->next)
        for (size_t i = stream->first_held; i < stream->next_piece; i++)
            spool(stream->pieces[i]);
}

static void note_failure(Stream *stream, const Error *error)
{
    if (!stream->error)
        stream->error = allocate_copy(error, sizeof *error);
}

static void fill_window(void);

static void piece_finished(Request *request)
{
    Piece *piece = (Piece *)request;
    monitor_enter(&window);
    piece->ready = !request->error;
    if (request->error)
        note_failure(piece->stream, request->error);
    piece->stream->in_flight--;
    in_flight--;
    fill_window();
    monitor_notify(&window);
    monitor_leave(&window);
}

static void start_piece(Stream *stream)
{
    Piece *piece = spare_pieces.count ? spare_pieces.items[--spare_pieces.count] : NEW(Piece);
    char *buffer = piece->request.into;
    pieces_made += !buffer;
    uint64_t start = (uint64_t)stream->next_piece * stream->piece_size;
    *piece = (Piece){
        .stream = stream,
        .request = {.url = stream->source->url,
                    .fallback_url = stream->source->fallback_url,
                    .into = buffer ? buffer : reallocate(NULL, LARGEST_PIECE),
                    .start = start,
                    .length = SMALLER(stream->size - start, stream->piece_size),
                    .total = stream->source->size,
                    .validator = stream->source->validator,
                    .on_finish = piece_finished},
    };
    stream->pieces[stream->next_piece++] = piece;
    load_spooled(piece);
    if ((piece->ready = piece->spooled == piece->request.length)) {
        monitor_notify(&window);
        return;
    }
    stream->in_flight++;
    in_flight++;
    http_start(&piece->request);
}

// Pieces that have arrived count most: they show that the stream's readers are behind.
static size_t wealth(const Stream *stream)
{
    size_t arrived = stream->next_piece - stream->first_held - stream->in_flight;
    return 4 * arrived + stream->in_flight;
}

// Each free piece goes to the poorest stream, so that none starves.
static void fill_window(void)
{
    while (in_flight < MAX_CONNECTIONS && (spare_pieces.count || pieces_made < window_pieces)) {
        Stream *poorest = NULL;
        for (Stream *stream = streams; stream; stream = stream->next)
            if (!stream->error && stream->next_piece < stream->piece_count &&
                stream->next_piece >= stream->first_wanted &&
                (!poorest || wealth(stream) < wealth(poorest)))
                poorest = stream;
        if (!poorest)
            return;
        start_piece(poorest);
    }
}

static void release_before(Stream *stream, size_t index)
{
    for (; stream->first_held < SMALLER(index, stream->next_piece); stream->first_held++) {
        Piece *piece = stream->pieces[stream->first_held];
        if (!piece->ready && stream->in_flight)
            break;
        spool(piece);
        PUSH(spare_pieces, piece);
    }
    stream->first_wanted = SMALLER(index, stream->piece_count);
    if (stream->first_held == stream->next_piece)
        stream->first_held = stream->next_piece = LARGER(stream->next_piece, stream->first_wanted);
    fill_window();
}

static void move_reader(Stream *stream, Reader *reader, uint64_t position)
{
    reader->position = position;
    EACH(const Reader, other, stream->readers)
        position = SMALLER(position, other->position);
    release_before(stream, (size_t)(position / stream->piece_size));
}

// The window gives way to what is held already, and to what unpacking will hold.
static size_t affordable_pieces(Load load, uint64_t piece_size)
{
    uint64_t taken = resident_memory() + load.entries * MEMORY_PER_ENTRY;
    uint64_t room = MEMORY_BUDGET - SMALLER(taken, MEMORY_BUDGET);
    return (size_t)SMALLER(LARGER(room / piece_size, FEWEST_PIECES), MOST_PIECES);
}

// Two pieces for each connection, so that a small install uses them all too.
static uint64_t choose_piece_size(Load load)
{
    uint64_t size = load.bytes / (2 * http_connections_allowed());
    return SMALLER(LARGER(size, SMALLEST_PIECE), LARGEST_PIECE);
}

Stream *stream_open(Source *source, uint64_t size, Load load, size_t reader_count,
                    const char *spool)
{
    Stream *stream = NEW(Stream);
    *stream = (Stream){.source = source, .size = size, .piece_size = choose_piece_size(load)};
    Extent all = {0};
    stream->by_ranges = !source_has(source, (Span){0, size}, &all.bytes) && source->file < 0;
    for (size_t i = 0; i < reader_count; i++)
        PUSH(stream->readers, (Reader){.view = all});
    if (!stream->by_ranges)
        return stream;
    stream->spool = spool;
    stream->opened = clock_seconds();
    stream->spooling = spool && file_exists(spool);
    if (stream->spooling)
        stream->piece_size = spooled_piece_size(spool);
    stream->piece_count = (size_t)((size + stream->piece_size - 1) / stream->piece_size);
    stream->pieces = NEW_ARRAY(Piece *, stream->piece_count);
    monitor_enter(&window);
    if (!streams)
        window_pieces = affordable_pieces(load, stream->piece_size);
    stream->next = streams;
    streams = stream;
    fill_window();
    monitor_leave(&window);
    return stream;
}

static bool view_piece(Stream *stream, Reader *reader, uint64_t offset)
{
    size_t index = (size_t)(offset / stream->piece_size);
    move_reader(stream, reader, offset);
    while (!stream->error && (index >= stream->next_piece || !stream->pieces[index]->ready)) {
        monitor_wait_for(&window, 0.5);
        spool_unfinished();
        // Pieces that were skipped while on their way may have arrived.
        move_reader(stream, reader, offset);
    }
    if (stream->error)
        return false;
    const Request *request = &stream->pieces[index]->request;
    reader->view = (Extent){request->start, {request->into, (size_t)request->length}};
    return true;
}

static bool advance(Stream *stream, Reader *reader, uint64_t offset)
{
    if (offset >= stream->size)
        return fail(STATUS_REFUSED, "a member runs past its end");
    monitor_enter(&window);
    bool ok = stream->by_ranges ? view_piece(stream, reader, offset) : !stream->error;
    monitor_leave(&window);
    if (!ok || stream->by_ranges)
        return ok && keep_going();
    if (!reader->block)
        reader->block = reallocate(NULL, FILE_BLOCK);
    size_t size = (size_t)SMALLER(stream->size - offset, FILE_BLOCK);
    reader->view = (Extent){offset, {reader->block, size}};
    return keep_going() && read_at(stream->source->file, offset, reader->block, size);
}

bool stream_peek(Stream *stream, size_t reader, uint64_t offset, Str *bytes)
{
    const Extent *view = &stream->readers.items[reader].view;
    if (offset - view->start >= view->bytes.size &&
        !advance(stream, &stream->readers.items[reader], offset))
        return false;
    *bytes = str_from(view->bytes, (size_t)(offset - view->start));
    return true;
}

void stream_leave(Stream *stream, size_t reader, bool ok)
{
    free(stream->readers.items[reader].block);
    monitor_enter(&window);
    if (!ok)
        note_failure(stream, last_error());
    move_reader(stream, &stream->readers.items[reader], UINT64_MAX);
    monitor_notify(&window);
    monitor_leave(&window);
}

bool stream_close(Stream *stream)
{
    monitor_enter(&window);
    stream->piece_count = stream->next_piece;
    const Error *error = stream->error;
    for (size_t i = stream->first_held; i < stream->next_piece; i++)
        stream->pieces[i]->request.cancelled = true;
    if (stream->in_flight)
        http_wake();
    while (stream->in_flight)
        monitor_wait(&window);
    for (Stream **link = &streams; *link; link = &(*link)->next)
        if (*link == stream) {
            *link = stream->next;
            break;
        }
    release_before(stream, SIZE_MAX);
    // The install that follows needs the memory more.
    for (; !streams && spare_pieces.count; pieces_made--)
        free(spare_pieces.items[--spare_pieces.count]->request.into);
    monitor_leave(&window);
    return !error || fail_with(*error);
}
