#include "worker/arrow/key.h"

#include "common/alloc.h"
#include "common/random.h"
#include "common/suggest.h"

bool key_has_column(const struct key *key, size_t column)
{
    for (size_t i = 0; i < key->count; i++)
        if (key->columns[i] == column)
            return true;
    return false;
}

bool key_resolve(struct arena *arena, const struct field *schema, const char *names,
                 struct key *key, struct error *err)
{
    struct str rest = str_from(names), part;

    *key = (struct key){0};
    while (str_split(&rest, ',', &part)) {
        part = str_trim(part);
        const char *name = arena_strndup(arena, part.data, part.size);
        size_t column = field_find(schema, part);

        if (column == NO_FIELD) {
            struct suggestion suggestion = {.wrong = name};

            for (size_t i = 0; i < schema->child_count; i++)
                if (!text_equal(schema->children[i].name, OP_COLUMN))
                    suggestion_offer(&suggestion, schema->children[i].name);
            error_set(err, ERROR_FATAL, "the primary key column \"%s\" does not exist", name);
            suggestion_hint(&suggestion, err);
            return false;
        }
        if (text_equal(name, OP_COLUMN))
            return fail(err, OP_COLUMN " cannot be part of a primary key");
        if (key_has_column(key, column))
            return fail(err, "the primary key names \"%s\" twice", name);
        *ARENA_PUSH(arena, key->columns, key->count) = column;
    }
    return true;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(uint64_t hash, struct str bytes)
{
    uint64_t word;
    size_t at = 0;

    for (; at + sizeof(word) <= bytes.size; at += sizeof(word)) {
        memcpy(&word, bytes.data + at, sizeof(word));
        hash = mix(hash, word);
    }
    if (at < bytes.size) {
        word = 0;
        for (size_t i = bytes.size; i-- > at;)
            word = word << 8 | (uint8_t)bytes.data[i];
        hash = mix(hash, word);
    }
    return mix(hash, bytes.size);
}

static uint64_t hash_value(uint64_t hash, const struct field *field, const struct ArrowArray *array,
                           size_t row)
{
    enum layout layout = field_layout(field);

    if (array_is_null(array, row))
        return mix(hash, 2);
    if (layout == LAYOUT_BITS)
        return mix(hash, array_bool(array, row));
    if (layout == LAYOUT_STRUCT) {
        for (size_t i = 0; i < field->child_count; i++)
            hash = hash_value(hash, &field->children[i], array->children[i], row);
        return hash;
    }
    if (layout == LAYOUT_LIST) {
        for (size_t i = array_offset(array, row); i < array_offset(array, row + 1); i++)
            hash = hash_value(hash, field->children, array->children[0], i);
        return hash;
    }
    return hash_bytes(hash, array_bytes(field, array, row));
}

/* Adds each row's value to its hash. The usual kinds of key are spared hash_value()'s questions. */
static void hash_column(uint64_t *hashes, const struct field *field, const struct ArrowArray *array,
                        size_t rows)
{
    enum layout layout = field_layout(field);
    size_t width = field_width(field);

    if (array->null_count == 0 && layout == LAYOUT_FIXED)
        for (size_t row = 0; row < rows; row++)
            hashes[row] =
                hash_bytes(hashes[row], (struct str){array_fixed(array, width, row), width});
    else if (array->null_count == 0 && layout == LAYOUT_BYTES)
        for (size_t row = 0; row < rows; row++)
            hashes[row] = hash_bytes(hashes[row], array_str(array, row));
    else
        for (size_t row = 0; row < rows; row++)
            hashes[row] = hash_value(hashes[row], field, array, row);
}

static bool values_equal(const struct field *field, const struct ArrowArray *array, size_t a,
                         size_t b)
{
    enum layout layout = field_layout(field);

    if (array_is_null(array, a) || array_is_null(array, b))
        return array_is_null(array, a) && array_is_null(array, b);
    if (layout == LAYOUT_BITS)
        return array_bool(array, a) == array_bool(array, b);
    if (layout == LAYOUT_STRUCT) {
        for (size_t i = 0; i < field->child_count; i++)
            if (!values_equal(&field->children[i], array->children[i], a, b))
                return false;
        return true;
    }
    if (layout != LAYOUT_LIST)
        return str_equal(array_bytes(field, array, a), array_bytes(field, array, b));

    size_t first_a = array_offset(array, a), first_b = array_offset(array, b);
    size_t count = array_offset(array, a + 1) - first_a;
    if (count != array_offset(array, b + 1) - first_b)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!values_equal(field->children, array->children[0], first_a + i, first_b + i))
            return false;
    return true;
}

static bool keys_equal(const struct key *key, const struct batch *batch, size_t a, size_t b)
{
    for (size_t i = 0; i < key->count; i++)
        if (!values_equal(&batch->schema->children[key->columns[i]],
                          batch_column(batch, key->columns[i]), a, b))
            return false;
    return true;
}

static uint64_t *hash_keys(const struct key *key, const struct batch *batch)
{
    /* Whoever picks the keys must not be able to pick collisions. */
    static _Thread_local uint64_t seed;
    size_t rows = batch_rows(batch);
    uint64_t *hashes = xcalloc(rows, sizeof(*hashes));

    if (seed == 0)
        seed = random_u64();
    for (size_t row = 0; row < rows; row++)
        hashes[row] = seed;
    for (size_t i = 0; i < key->count; i++)
        hash_column(hashes, &batch->schema->children[key->columns[i]],
                    batch_column(batch, key->columns[i]), rows);
    return hashes;
}

/* Walks backwards with an open-addressed set of row numbers, stored plus one so that 0 is free. */
bool *key_find_last_rows(const struct key *key, const struct batch *batch)
{
    size_t rows = batch_rows(batch), capacity = 2;

    while (capacity < 2 * rows)
        capacity *= 2;
    uint64_t *hashes = hash_keys(key, batch);
    uint32_t *seen = xcalloc(capacity, sizeof(*seen));
    bool *is_last = xcalloc(rows, sizeof(*is_last));

    for (size_t row = rows; row-- > 0;) {
        size_t slot = hashes[row] & (capacity - 1);

        while (seen[slot] && !(hashes[seen[slot] - 1] == hashes[row] &&
                               keys_equal(key, batch, seen[slot] - 1, row)))
            slot = (slot + 1) & (capacity - 1);
        is_last[row] = !seen[slot];
        seen[slot] = row + 1;
    }
    free(seen);
    free(hashes);
    return is_last;
}

uint64_t key_hash(const struct key *key, const struct batch *batch, size_t row)
{
    uint64_t hash = 1;

    for (size_t i = 0; i < key->count; i++)
        hash = hash_value(hash, &batch->schema->children[key->columns[i]],
                          batch_column(batch, key->columns[i]), row);
    return hash >> 16;
}
