// A source read from front to back by several threads at once. Remote bytes arrive as ranges on
// many connections, into a window of pieces that all streams share.
#pragma once

#include "net/source.h"

typedef struct Stream Stream;

// All the wheels that are being fetched together.
typedef struct {
    uint64_t bytes, entries;
} Load;

// Streams the first `size` bytes. Pieces are saved in `spool`, if given, for a later run.
Stream *stream_open(Source *source, uint64_t size, Load load, size_t reader_count,
                    const char *spool);
// At least one byte from `offset` on, valid until this reader's next call. A reader never goes
// back.
bool stream_peek(Stream *stream, size_t reader, uint64_t offset, Str *bytes);
// The reader has finished. If it failed, so do the others.
void stream_leave(Stream *stream, size_t reader, bool ok);
// Fails with the first error that any reader met.
bool stream_close(Stream *stream);
