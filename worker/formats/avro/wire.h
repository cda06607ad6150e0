/* Writing Avro's binary encoding. */
#pragma once

#include "common/buf.h"

/* Confluent's frame: a zero byte and a big-endian schema id. */
#define AVRO_FRAME_SIZE 5

static ALWAYS_INLINE void avro_put_long(struct buf *out, int64_t value)
{
    buf_add_varint(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

static ALWAYS_INLINE void avro_put_bytes(struct buf *out, struct str bytes)
{
    buf_add_varint(out, 2 * (uint64_t)bytes.size);

    char *to = buf_extend(out, bytes.size);
    if (to)
        copy_small(to, bytes.data, bytes.size);
}
