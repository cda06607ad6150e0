/*
 * Avro decoding. Resolving a writer's schema against the reader's is done once, into a tree of
 * steps that mirrors the bytes on the wire. Running it copies each value straight into its column:
 * there is no value tree, no name lookup and no allocation per field.
 */
#pragma once

#include "worker/arrow/key.h"
#include "worker/formats/avro/schema.h"
#include "worker/formats/change.h"

/* The most array items, map entries and skipped values in one message. Some take no bytes. */
#define AVRO_MAX_VALUES (4 * 1000 * 1000)

enum avro_op {
    STEP_NULL,
    STEP_BOOL,
    STEP_INT,
    STEP_LONG,
    STEP_TIME,
    STEP_LONG_AS_FLOAT, /* to either width */
    STEP_FLOAT_AS_DOUBLE,
    STEP_COPY, /* `size` bytes: a float, a double or a fixed */
    STEP_BYTES,
    STEP_STRING,
    STEP_UUID,
    STEP_DECIMAL,
    STEP_BIG_DECIMAL,
    STEP_DURATION,
    STEP_ENUM,    /* one child per symbol of the writer: STEP_TEXT or STEP_REJECT */
    STEP_UNION,   /* one child per branch of the writer */
    STEP_BRANCH,  /* runs its child on that child's member of the reader's union */
    STEP_RECORD,  /* one child per field of the writer, and then the defaults */
    STEP_ARRAY,   /* one child */
    STEP_MAP,     /* one child, for the values */
    STEP_TEXT,    /* adds `text`, and reads nothing */
    STEP_DEFAULT, /* runs its child on `text`, the default value in Avro's encoding */
    STEP_SKIP,    /* passes over a field that the reader lacks */
    STEP_REJECT,  /* a symbol or branch that the reader cannot take; `text` says why */
    STEP_BEFORE,  /* these three are an envelope's fields; the first two have the row as a child */
    STEP_AFTER,
    STEP_OP,
};

struct avro_step {
    enum avro_op op;
    uint32_t column; /* in a record or branch: the member that it fills */
    size_t size;
    union {
        struct str text;
        __int128_t bound; /* of a STEP_DECIMAL: what no Decimal128 reaches, or 0 for a wider one */
    };
    const struct avro_type *writer;
    struct avro_step *children;
    size_t child_count;
};

struct avro_plan {
    const struct avro_step *steps;
    size_t loss_count;    /* the fields, symbols, branches and digits that the reader cannot hold */
    const char *left_out; /* the first field or symbol of those that is dropped or replaced */
    bool can_refuse;      /* some of those make a message a bad row */
};

/* `reader` has passed avro_columns(). The plan points into both schemas. */
MUST_CHECK bool avro_compile(struct arena *arena, const struct avro_type *writer,
                             const struct avro_type *reader, struct avro_plan *plan,
                             struct error *err);

/* The same, for a writer of Debezium envelopes, and for one of keys. `reader` is still the row. */
MUST_CHECK bool avro_compile_change(struct arena *arena, const struct avro_type *writer,
                                    const struct avro_type *reader, struct avro_plan *plan,
                                    struct error *err);
MUST_CHECK bool avro_compile_key(struct arena *arena, const struct avro_type *writer,
                                 const struct avro_type *reader, const struct key *key,
                                 struct avro_plan *plan, struct error *err);

/*
 * Decodes one whole datum into the members of `row`, which start with the reader's columns. After
 * an error the caller abandons the row.
 */
MUST_CHECK bool avro_decode(const struct avro_step *plan, struct str data, struct column *row,
                            struct error *err);

/* The same for an envelope. It adds nothing unless `change->has_row`. */
MUST_CHECK bool avro_decode_change(const struct avro_step *plan, struct str data,
                                   struct column *row, struct change *change, struct error *err);

/* Appends a field's `default`, which the schema gives as JSON, in Avro's binary encoding. */
MUST_CHECK bool avro_encode_default(struct buf *out, const struct avro_type *type,
                                    const struct doc *value);
