/*
 * Reading what an endpoint answers. A reply of the wrong shape is the endpoint's fault, and fatal.
 * A value that does not fit its type is a bad row, though which of the request's is not known.
 */
#pragma once

#include "worker/formats/json_decode.h"
#include "worker/http/endpoint.h"

#define REPLY_MAX_BYTES ROW_MAX_BYTES

typedef bool reply_visitor(void *context, struct str item, struct error *err);

/* Hands over the JSON of each item of an array or, under `one_row_per_request`, of an object. */
MUST_CHECK bool reply_each_item(const struct endpoint *endpoint, struct str reply,
                                reply_visitor *visit, void *context, struct error *err);

/* Turns a handler's replies into rows. */
struct reply_reader {
    const struct endpoint *endpoint;
    struct json_decoder *decoder;
    struct batch_builder rows;

    enum row_op op;  /* of the first row of the request at hand */
    bool has_one_op; /* and of all the others */
};

/* The rows are those of the endpoint's node, which must have its schema and key. */
void reply_reader_init(struct reply_reader *reader, const struct endpoint *endpoint);
void reply_reader_destroy(struct reply_reader *reader);

/* Adds all the rows of a reply to `rows`, or none. `ops` are those of the rows that it answers. */
MUST_CHECK bool reply_read(struct reply_reader *reader, struct str reply, struct str ops,
                           struct error *err);
