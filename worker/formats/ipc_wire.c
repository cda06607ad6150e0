#include "worker/formats/ipc_wire.h"

#include <stdio.h>

struct ipc_type ipc_type_of(const struct field *field)
{
    static const struct ipc_type plain[] = {
        [TYPE_BOOL] = {IPC_BOOL, {0}},        [TYPE_INT8] = {IPC_INT, {8, true}},
        [TYPE_INT16] = {IPC_INT, {16, true}}, [TYPE_INT32] = {IPC_INT, {32, true}},
        [TYPE_INT64] = {IPC_INT, {64, true}}, [TYPE_UINT8] = {IPC_INT, {8}},
        [TYPE_UINT16] = {IPC_INT, {16}},      [TYPE_UINT32] = {IPC_INT, {32}},
        [TYPE_UINT64] = {IPC_INT, {64}},      [TYPE_FLOAT32] = {IPC_FLOAT, {1}},
        [TYPE_FLOAT64] = {IPC_FLOAT, {2}},    [TYPE_UTF8] = {IPC_UTF8, {0}},
        [TYPE_BINARY] = {IPC_BINARY, {0}},    [TYPE_DATE32] = {IPC_DATE, {0}},
        [TYPE_TIME32] = {IPC_TIME, {1, 32}},  [TYPE_TIME64] = {IPC_TIME, {2, 64}},
        [TYPE_LIST] = {IPC_LIST, {0}},        [TYPE_MAP] = {IPC_MAP, {0}},
        [TYPE_STRUCT] = {IPC_STRUCT, {0}},
    };
    int32_t width = (int32_t)field_width(field);

    switch (field->type) {
    case TYPE_DECIMAL128:
    case TYPE_DECIMAL256:
        return (struct ipc_type){IPC_DECIMAL, {field->precision, field->scale, 8 * width}};
    case TYPE_FIXED_BINARY:
        return (struct ipc_type){IPC_FIXED_BINARY, {width}};
    case TYPE_TIMESTAMP:
        return (struct ipc_type){IPC_TIMESTAMP, {field->scale / 3, field->is_utc}};
    default:
        return plain[field->type];
    }
}

struct type_name ipc_type_name(struct ipc_type type)
{
    static const char *const names[IPC_TAGS] = {
        "no type",       "Null",      "Int",           "Float",
        "Binary",        "Utf8",      "Boolean",       "Decimal",
        "Date",          "Time",      "Timestamp",     "Interval",
        "List",          "Struct",    "Union",         "FixedSizeBinary",
        "FixedSizeList", "Map",       "Duration",      "LargeBinary",
        "LargeUtf8",     "LargeList", "RunEndEncoded", "BinaryView",
        "Utf8View",      "ListView",  "LargeListView",
    };
    static const char *const units[] = {"s", "ms", "us", "ns"};
    const int32_t *slots = type.slots;
    struct type_name name;
    char *text = name.text;
    size_t size = sizeof(name.text);

    if (type.tag == IPC_INT)
        snprintf(text, size, "%sInt%d", slots[1] ? "" : "U", slots[0]);
    else if (type.tag == IPC_FLOAT)
        snprintf(text, size, "Float%d", 16 << (slots[0] & 3));
    else if (type.tag == IPC_DECIMAL)
        snprintf(text, size, "Decimal%hd(%hd, %hd)", (short)slots[2], (short)slots[0],
                 (short)slots[1]);
    else if (type.tag == IPC_DATE)
        snprintf(text, size, "Date%d", slots[0] ? 64 : 32);
    else if (type.tag == IPC_TIME)
        snprintf(text, size, "Time%d(%s)", slots[1], units[slots[0] & 3]);
    else if (type.tag == IPC_TIMESTAMP)
        snprintf(text, size, "Timestamp(%s%s)", units[slots[0] & 3], slots[1] ? ", UTC" : "");
    else if (type.tag == IPC_FIXED_BINARY)
        snprintf(text, size, "FixedSizeBinary(%d)", slots[0]);
    else
        text_copy(text, size, type.tag < IPC_TAGS ? names[type.tag] : "an unknown type");
    return name;
}
