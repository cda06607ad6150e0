/*
 * Decodes JSON objects into columns, matching keys by name. A missing key is NULL, and of a
 * repeated key the last counts. A number may come as a string, and a text column takes any value
 * as its JSON.
 */
#pragma once

#include "worker/arrow/key.h"
#include "worker/formats/change.h"

struct json_decoder;

/*
 * A key that is not among `columns` is dropped. If they were inferred it is an error instead, as is
 * a value that its type would alter.
 */
NEVER_NULL struct json_decoder *json_decoder_new(const struct field *columns, bool is_inferred);
void json_decoder_free(struct json_decoder *decoder);

/*
 * Adds one value to each of those columns of `row`; to `_gs_op` only if the object has that key.
 * After an error the caller abandons the row.
 */
MUST_CHECK bool json_decode(struct json_decoder *decoder, struct str text, struct column *row,
                            struct error *err);

/* Adds any one value to `column`, for whose own field the decoder was made. */
MUST_CHECK bool json_decode_value(struct json_decoder *decoder, struct str text,
                                  struct column *column, struct error *err);

/*
 * As json_decode(), for a Debezium envelope, which may be the `payload` beside a `schema`. It adds
 * nothing unless `change->has_row`.
 */
MUST_CHECK bool json_decode_change(struct json_decoder *decoder, struct str text,
                                   struct column *row, struct change *change, struct error *err);

/*
 * The same for a message's key, which may be such a `payload` too. It is an object that has the
 * key's columns or, for a key of one column, a bare value. The other columns are NULL.
 */
MUST_CHECK bool json_decode_key(struct json_decoder *decoder, struct str text,
                                const struct key *key, struct column *row, struct error *err);
