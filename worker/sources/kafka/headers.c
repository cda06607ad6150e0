#include "worker/sources/kafka/headers.h"

#define MALFORMED "its headers are malformed"

/*
 * rd_kafka_message_headers() makes four allocations, which cost more than fetching the message. So
 * this reads the bytes that it would parse. Their place in librdkafka's larger, private struct is
 * not promised, but in a record they follow the value: a pointer to anywhere else means that the
 * struct has changed, and then the library is asked after all.
 */
struct private_message {
    rd_kafka_message_t message;
    char unread[48];
    int32_t headers_size;
    const char *headers;
};

struct str headers_as_fetched(const rd_kafka_message_t *message)
{
    const struct private_message *whole = (const struct private_message *)message;

    if (!message->payload || whole->headers != (const char *)message->payload + message->len ||
        whole->headers_size <= 0)
        return (struct str){0};
    return (struct str){whole->headers, whole->headers_size};
}

/* Kafka's varint is a zigzag 32-bit integer. */
static ALWAYS_INLINE bool take_varint(struct str *rest, int32_t *value)
{
    uint32_t zigzag = 0;

    for (unsigned shift = 0; shift < 32 && rest->size > 0; shift += 7) {
        uint8_t byte = *rest->data++;

        rest->size--;
        zigzag |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = (int32_t)(zigzag >> 1 ^ -(zigzag & 1));
            return true;
        }
    }
    return false;
}

/* A size of -1 is null, which counts as empty here. */
static ALWAYS_INLINE bool take_bytes(struct str *rest, struct str *bytes)
{
    int32_t size;

    if (!take_varint(rest, &size) || size < -1 || (size_t)MAX(size, 0) > rest->size)
        return false;
    *bytes = (struct str){rest->data, MAX(size, 0)};
    *rest = (struct str){rest->data + bytes->size, rest->size - bytes->size};
    return true;
}

static ALWAYS_INLINE bool read_header(struct str name, struct str value, char *letter,
                                      struct error *err)
{
    if (!str_is(name, KAFKA_OP_HEADER) && !str_is_nocase(name, KAFKA_OP_HEADER))
        return true;
    *letter = (char)(value.size == 1 ? value.data[0] | 0x20 : 0);
    return *letter == 'c' || *letter == 'r' || *letter == 'u' || *letter == 'd' ||
           fail_row(err, "the header " KAFKA_OP_HEADER " must be c, r, u or d, not \"%.*s\"",
                    (int)MIN(value.size, 20), value.data);
}

bool headers_parse_op(struct str bytes, char *letter, struct error *err)
{
    struct str name, value;
    int32_t count;

    if (!take_varint(&bytes, &count))
        return fail_row(err, MALFORMED);
    for (; count > 0; count--) {
        if (!take_bytes(&bytes, &name) || !take_bytes(&bytes, &value))
            return fail_row(err, MALFORMED);
        if (!read_header(name, value, letter, err))
            return false;
    }
    return true;
}

static bool ask_library(const rd_kafka_message_t *message, char *letter, struct error *err)
{
    rd_kafka_headers_t *headers;
    rd_kafka_resp_err_t code = rd_kafka_message_headers(message, &headers);
    const char *name;
    const void *value;
    size_t size;

    if (code)
        return code == RD_KAFKA_RESP_ERR__NOENT || fail_row(err, MALFORMED);
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++)
        if (!read_header(str_from(name), (struct str){value ? value : "", size}, letter, err))
            return false;
    return true;
}

bool headers_read_op(const rd_kafka_message_t *message, char *letter, struct error *err)
{
    struct str bytes = headers_as_fetched(message);

    return bytes.data ? headers_parse_op(bytes, letter, err) : ask_library(message, letter, err);
}
