/* Single values of the stream as a column of ClickHouse holds them: exactly, or not at all. */
#pragma once

#include "worker/clickhouse/type.h"
#include "worker/formats/convert.h"

/* It must not move once it is set up. Zeroed, it can be destroyed. */
struct value_writer {
    const struct field *from;
    const struct clickhouse_type *type;
    bool cuts_time;
    struct buf text;

    /* A value is first converted to `via`, unless `from` is that already. */
    struct field via, from_row, via_row;
    struct converter *converter;
    struct column converted;
};

/* With `cuts_time`, a timestamp loses the digits that the column has no room for. */
MUST_CHECK bool value_writer_init(struct value_writer *writer, struct arena *arena,
                                  const struct field *from, const struct clickhouse_type *type,
                                  bool cuts_time, struct error *err);
void value_writer_destroy(struct value_writer *writer);

/* Both append a value that is not NULL: in the Native format, and as SQL. */
MUST_CHECK bool value_write(struct value_writer *writer, const struct ArrowArray *array, size_t row,
                            struct buf *out, struct error *err);
MUST_CHECK bool value_write_sql(struct value_writer *writer, const struct ArrowArray *array,
                                size_t row, struct buf *out, struct error *err);

/* Whether a date or time type can hold that many of its own days or ticks. */
bool value_time_fits(const struct clickhouse_type *type, __int128_t count);

/* Appends what stands where there is no value. */
void value_write_filler(const struct clickhouse_type *type, struct buf *out);

void native_add_string(struct buf *out, struct str text);
