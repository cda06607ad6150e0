/*
 * What the file source needs of a format: to learn the columns from some files, and to read the
 * rows of one. Each call is given a stream that is already decompressed, and that it must not
 * close.
 */
#pragma once

#include "common/doc.h"
#include "worker/arrow/batch.h"
#include "worker/formats/stream.h"

/* Where a record is and what it holds, for a dead letter. Valid until the reader's next call. */
struct bad_record {
    uint64_t number; /* its line in a text file, and otherwise its row; from 1 */
    struct str payload;
    bool can_go_on; /* the reader is past it, so `on_error` may set it aside */
    bool is_cut;    /* the file ends inside it, so a writer may yet finish it */
};

/* The place of the record with that number, or with 0 of the whole file. */
static inline struct place record_place(const struct stream *stream, uint64_t number)
{
    return (struct place){stream->name, (uint32_t)MIN(number, UINT32_MAX), 0};
}

struct file_format {
    const char *const *extensions; /* lower case, with the dot; ends with NULL */

    /*
     * Starts on one source's files. `options` is the node's block for the format, or NULL. `given`
     * is its `schema`, or NULL. The result serves one thread, and is the first argument of the
     * rest.
     */
    void *(*create)(const struct doc *options, const struct field *given, struct error *err);
    void (*destroy)(void *self);

    /*
     * Without `given`: looks at one more file, until `*has_enough`. With `is_lenient`, bad records
     * are passed over, as the run will do. `columns` then gives what it has learnt.
     */
    bool (*survey)(void *self, struct stream *stream, bool is_lenient, bool *has_enough,
                   struct error *err);
    bool (*columns)(void *self, struct arena *arena, struct field *columns, struct error *err);

    /*
     * Starts on a file. `schema` has those columns and others, such as `_gs_op`, which are NULL
     * unless the file has them. `close` follows, even if this fails.
     */
    bool (*open)(void *self, struct stream *stream, const struct field *schema, struct error *err);

    /*
     * Adds the next record to every member of `row`, which has that schema, and leaves the caller
     * to end or abandon the row. `_gs_op` may be left out rather than NULL. `*size` is about how
     * many bytes it took, and 0 at the end of the file. An error has the file and the line or row.
     * For an ERROR_BAD_ROW it also fills in `bad`.
     */
    bool (*next)(void *self, struct column *row, size_t *size, struct bad_record *bad,
                 struct error *err);
    void (*close)(void *self);

    /* Describes the record that `next` has just added, for a fault that its caller finds. */
    void (*describe)(void *self, struct bad_record *bad);

    /* How much of the file has been read, from 0 to 1. NULL if the stream's position shows that. */
    double (*share_read)(void *self);
};

extern const struct file_format csv_format, json_format, avro_format, parquet_format;
