/*
 * Writes a message field by field, either as protobuf or as OTLP's JSON, which is protobuf's own
 * but for enums as numbers. So the shape of a request is written down once.
 */
#pragma once

#include "common/buf.h"

#define WIRE_MAX_DEPTH 16

struct wire_field {
    unsigned number;
    const char *name; /* in lowerCamelCase */
};

struct wire {
    struct buf *out;
    bool is_json;

    /* The lists and messages that are open. */
    struct wire_level {
        enum {
            WIRE_MESSAGE,
            WIRE_MESSAGES,
            WIRE_NUMBERS
        } kind;
        unsigned number;
        size_t start;
    } levels[WIRE_MAX_DEPTH];
    size_t depth;
};

#define WIRE_FIELD(number, name) ((struct wire_field){number, name})

/* Stands for the field of the outermost message, and of an item in a list. */
#define WIRE_ITEM WIRE_FIELD(0, NULL)

/* Each of these lasts until its wire_close(). */
void wire_open(struct wire *wire, struct wire_field field);
void wire_open_messages(struct wire *wire, struct wire_field field);
void wire_open_numbers(struct wire *wire, struct wire_field field); /* of fixed64 or double */
void wire_close(struct wire *wire);

void wire_text(struct wire *wire, struct wire_field field, const char *text);
void wire_enum(struct wire *wire, struct wire_field field, unsigned value);
void wire_true(struct wire *wire, struct wire_field field);
void wire_fixed64(struct wire *wire, struct wire_field field, int64_t value);
void wire_double(struct wire *wire, struct wire_field field, double value); /* a finite one */
