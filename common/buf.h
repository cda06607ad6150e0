/*
 * A growable byte buffer with a limit. An append that would pass the limit is dropped and sets
 * `overflowed`, which stays set, so a writer appends freely and checks once at the end.
 */
#pragma once

#include "common/error.h"
#include "common/text.h"

struct buf {
    char *data;
    size_t size, capacity, limit;
    bool overflowed;
};

#define BUF(limit_) ((struct buf){.limit = (limit_)})

/* The slow half of buf_reserve(). */
bool buf_grow(struct buf *buf, size_t extra);

/* Makes room for `extra` bytes at data + size, and for a terminator after them. */
static inline bool buf_reserve(struct buf *buf, size_t extra)
{
    return !UNLIKELY(extra >= buf->capacity - buf->size) || buf_grow(buf, extra);
}

/* Appends `size` bytes for the caller to fill, and returns them. NULL if they pass the limit. */
static inline void *buf_extend(struct buf *buf, size_t size)
{
    if (!buf_reserve(buf, size))
        return NULL;
    buf->size += size;
    return buf->data + buf->size - size;
}

static inline void buf_add(struct buf *buf, const void *data, size_t size)
{
    if (size > 0 && buf_reserve(buf, size)) {
        buf->size += size; /* first, or it would be loaded again after the copy */
        memcpy(buf->data + buf->size - size, data, size);
    }
}

static inline void buf_add_char(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

#define VARINT_MAX_SIZE 10

/* Writes seven bits to a byte, the lowest first, and returns where they end. */
static inline char *varint_write(char *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (char)(value | 0x80);
    *to++ = (char)value;
    return to;
}

static ALWAYS_INLINE void buf_add_varint(struct buf *buf, uint64_t value)
{
    size_t room = buf->capacity - buf->size;

    if (!UNLIKELY(room <= VARINT_MAX_SIZE) ||
        buf_reserve(buf, (63 - __builtin_clzll(value | 1)) / 7 + 1)) {
        char *data = buf->data;

        buf->size = varint_write(data + buf->size, value) - data;
    }
}

static inline void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);

/* Appends `text` between two `quote`s, doubling any inside it, as SQL does. */
void buf_add_quoted(struct buf *buf, const char *text, char quote);

/* The contents, NUL-terminated. Valid until the next change. */
NEVER_NULL const char *buf_text(struct buf *buf);

static inline struct str buf_str(const struct buf *buf)
{
    return (struct str){buf->data ? buf->data : "", buf->size};
}

/* Drops the first `size` bytes. */
void buf_consume(struct buf *buf, size_t size);

/* Both leave an empty, usable buffer; only buf_free() gives the memory back. */
void buf_clear(struct buf *buf);
void buf_free(struct buf *buf);

/* Appends a whole file. A file that passes the limit is an error. */
MUST_CHECK bool buf_add_file(struct buf *buf, const char *path, struct error *err);
