#include "worker/formats/avro/input.h"

#define MAX_SKIP_DEPTH 256

bool avro_read_varint(struct input *in, uint64_t *value)
{
    const uint8_t *at = in->at;
    uint64_t sum = 0;

    for (unsigned shift = 0; at < in->end; shift += 7) {
        uint8_t byte = *at++;

        if (UNLIKELY(shift == 63 && byte > 1))
            return fail_row(in->err, "an integer has more than 64 bits");
        sum |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            in->at = at;
            *value = sum;
            return true;
        }
    }
    return fail_row(in->err, TOO_SHORT);
}

static bool skip_blocks(struct input *in, const struct avro_type *type, unsigned depth)
{
    uint64_t count;
    struct str key;

    while (read_block(in, &count)) {
        if (count == 0)
            return true;
        for (; count > 0; count--)
            if ((type->kind == AVRO_MAP && !read_bytes(in, &key)) ||
                !avro_skip(in, type->members[0].type, depth + 1))
                return false;
    }
    return false;
}

bool avro_skip(struct input *in, const struct avro_type *type, unsigned depth)
{
    struct str bytes;
    int64_t number;
    size_t branch;

    if (depth > MAX_SKIP_DEPTH)
        return fail_row(in->err, "the message nests more than %d deep", MAX_SKIP_DEPTH);
    switch (type->kind) {
    case AVRO_NULL:
        return true;
    case AVRO_BOOLEAN:
    case AVRO_INT:
    case AVRO_LONG:
    case AVRO_ENUM:
        return read_long(in, &number);
    case AVRO_FLOAT:
        return read_fixed(in, sizeof(float), &bytes);
    case AVRO_DOUBLE:
        return read_fixed(in, sizeof(double), &bytes);
    case AVRO_FIXED:
        return read_fixed(in, type->size, &bytes);
    case AVRO_BYTES:
    case AVRO_STRING:
        return read_bytes(in, &bytes);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return skip_blocks(in, type, depth);
    case AVRO_UNION:
        return read_index(in, type->member_count, &branch) &&
               avro_skip(in, type->members[branch].type, depth + 1);
    case AVRO_RECORD:
        for (size_t i = 0; i < type->member_count; i++)
            if (!spend(in, 1) || !avro_skip(in, type->members[i].type, depth + 1))
                return false;
        return true;
    }
    return true;
}
