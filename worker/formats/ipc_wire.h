/*
 * What the reader and the writer of Arrow IPC share. A stream is a series of messages:
 *
 *     0xffffffff | size of the metadata | metadata, a FlatBuffer | body, the arrays' buffers
 *
 * The numbers are those of Arrow's Message.fbs and Schema.fbs.
 */
#pragma once

#include "worker/arrow/field.h"

#define IPC_MARKER    0xffffffff
#define IPC_ALIGNMENT 8

enum {
    IPC_V4 = 3,
    IPC_V5
};
enum {
    IPC_SCHEMA = 1,
    IPC_DICTIONARY_BATCH,
    IPC_RECORD_BATCH
};

/* The slots of each table. */
enum {
    MESSAGE_VERSION,
    MESSAGE_KIND,
    MESSAGE_HEADER,
    MESSAGE_BODY_SIZE,
    MESSAGE_SLOTS
};
enum {
    SCHEMA_ENDIANNESS,
    SCHEMA_FIELDS,
    SCHEMA_SLOTS
};
enum {
    RECORD_LENGTH,
    RECORD_NODES,
    RECORD_BUFFERS,
    RECORD_COMPRESSION,
    RECORD_SLOTS
};
enum {
    FIELD_NAME,
    FIELD_NULLABLE,
    FIELD_TAG,
    FIELD_TYPE,
    FIELD_DICTIONARY,
    FIELD_CHILDREN,
    FIELD_SLOTS,
};
enum {
    TIMESTAMP_ZONE = 1,
    TYPE_SLOTS = 3
};

struct ipc_node {
    int64_t length, null_count;
};

struct ipc_buffer {
    int64_t offset, size;
};

enum ipc_tag {
    IPC_INT = 2,
    IPC_FLOAT = 3,
    IPC_BINARY = 4,
    IPC_UTF8 = 5,
    IPC_BOOL = 6,
    IPC_DECIMAL = 7,
    IPC_DATE = 8,
    IPC_TIME = 9,
    IPC_TIMESTAMP = 10,
    IPC_LIST = 12,
    IPC_STRUCT = 13,
    IPC_FIXED_BINARY = 15,
    IPC_MAP = 17,
    IPC_TAGS = 27,
};

/* A type without its children. */
struct ipc_type {
    uint32_t tag;              /* an `enum ipc_tag`, or whatever a stream says */
    int32_t slots[TYPE_SLOTS]; /* a timestamp's zone is just 1 or 0 */
};

struct ipc_type ipc_type_of(const struct field *field);

/* As Arrow's libraries spell it. */
struct type_name ipc_type_name(struct ipc_type type);
