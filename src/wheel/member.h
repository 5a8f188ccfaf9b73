// Decoding one member of a zip, checked against the central directory.
#pragma once

#include "wheel/zip.h"

typedef struct Decoder Decoder;

typedef struct {
    // Gives at least one byte of the archive from `offset` on.
    bool (*peek)(void *context, uint64_t offset, Str *bytes);
    bool (*write)(void *context, Str bytes);
    void *context;
} MemberIo;

Decoder *decoder_new(void);
void decoder_free(Decoder *decoder);
bool member_decode(Decoder *decoder, const Member *member, MemberIo io);
// Into memory, followed by a zero.
bool member_read(const Zip *zip, const Member *member, size_t limit, Str *content);
