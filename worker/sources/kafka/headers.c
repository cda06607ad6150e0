#include "worker/sources/kafka/headers.h"

#include <strings.h>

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

struct str header_bytes(const rd_kafka_message_t *message)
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

static bool is_called(struct str key, struct str name)
{
    return key.size == name.size && (memcmp(key.data, name.data, name.size) == 0 ||
                                     strncasecmp(key.data, name.data, name.size) == 0);
}

bool header_find_in(struct str bytes, struct str name, struct header *header)
{
    struct str key, value;
    int32_t count;

    header->exists = false;
    if (!take_varint(&bytes, &count))
        return false;
    for (; count > 0; count--) {
        if (!take_bytes(&bytes, &key) || !take_bytes(&bytes, &value))
            return false;
        if (is_called(key, name))
            *header = (struct header){true, value};
    }
    return true;
}

static bool ask_library(const rd_kafka_message_t *message, struct str name, struct header *header)
{
    rd_kafka_headers_t *headers;
    rd_kafka_resp_err_t code = rd_kafka_message_headers(message, &headers);
    const char *key;
    const void *value;
    size_t size;

    header->exists = false;
    for (size_t i = 0; !code && !rd_kafka_header_get_all(headers, i, &key, &value, &size); i++)
        if (is_called(str_from(key), name))
            *header = (struct header){true, {value ? value : "", size}};
    return !code || code == RD_KAFKA_RESP_ERR__NOENT;
}

bool header_find(const rd_kafka_message_t *message, struct str name, struct header *header)
{
    struct str bytes = header_bytes(message);

    return bytes.data ? header_find_in(bytes, name, header) : ask_library(message, name, header);
}
