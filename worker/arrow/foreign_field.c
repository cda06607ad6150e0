/* Types, to and from the format strings of the C Data Interface. */
#include "worker/arrow/foreign.h"

#include <stdio.h>

#include "common/alloc.h"
#include "worker/arrow/decimal.h"
#include "worker/arrow/wide.h"

/* The keys of the metadata. */
#define PRECISION "runnel.precision"
#define SCALE     "runnel.scale"
#define INT256    "runnel.int256"
#define UNION     "runnel.union"

static const char *const int256_names[] = {"", "u256", "like_u256", "i256"};

/* Those that have no parameter. Of two for a type, the first is the one that is written. */
static const struct {
    const char *format;
    enum type_id type;
    int scale;
} formats[] = {
    {"b", TYPE_BOOL, 0},     {"c", TYPE_INT8, 0},     {"s", TYPE_INT16, 0},
    {"i", TYPE_INT32, 0},    {"l", TYPE_INT64, 0},    {"C", TYPE_UINT8, 0},
    {"S", TYPE_UINT16, 0},   {"I", TYPE_UINT32, 0},   {"L", TYPE_UINT64, 0},
    {"f", TYPE_FLOAT32, 0},  {"g", TYPE_FLOAT64, 0},  {"u", TYPE_UTF8, 0},
    {"z", TYPE_BINARY, 0},   {"tdD", TYPE_DATE32, 0}, {"tdm", TYPE_TIMESTAMP, 3},
    {"ttm", TYPE_TIME32, 3}, {"ttu", TYPE_TIME64, 6}, {"+l", TYPE_LIST, 0},
    {"+m", TYPE_MAP, 0},     {"+s", TYPE_STRUCT, 0},
};

static const char units[] = "smun";

/* --- Export --- */

/* What an exported schema owns. */
struct exported {
    char format[32];
    char *name;
    struct buf metadata;
    struct ArrowSchema *children[];
};

static void write_format(const struct field *field, char *out, size_t size)
{
    if (field->type == TYPE_TIMESTAMP) {
        snprintf(out, size, "ts%c:%s", units[field->scale / 3], field->is_utc ? "UTC" : "");
    } else if (field->type == TYPE_DECIMAL128 || field->type == TYPE_DECIMAL256) {
        snprintf(out, size, "d:%d,%d%s", field->precision, field->scale,
                 field->type == TYPE_DECIMAL256 ? ",256" : "");
    } else if (field->type == TYPE_FIXED_BINARY) {
        snprintf(out, size, "w:%zu", field->size);
    } else {
        size_t i = 0;

        while (formats[i].type != field->type)
            i++;
        text_copy(out, size, formats[i].format);
    }
}

static void add_int32(struct buf *out, size_t value)
{
    buf_add(out, &(int32_t){(int32_t)value}, sizeof(int32_t));
}

static void add_pair(struct buf *out, const char *key, const char *value)
{
    add_int32(out, strlen(key));
    buf_add_text(out, key);
    add_int32(out, strlen(value));
    buf_add_text(out, value);
}

static void write_metadata(const struct field *field, struct buf *out)
{
    char number[16];

    if (field->is_union) {
        add_int32(out, 1);
        add_pair(out, UNION, "true");
    } else if (field_is_wide_decimal(field)) {
        add_int32(out, field->int256 ? 3 : 2);
        snprintf(number, sizeof(number), "%d", field->precision);
        add_pair(out, PRECISION, number);
        snprintf(number, sizeof(number), "%d", field->scale);
        add_pair(out, SCALE, number);
        if (field->int256)
            add_pair(out, INT256, int256_names[field->int256]);
    }
}

static void release_schema(struct ArrowSchema *schema)
{
    struct exported *own = schema->private_data;

    for (int64_t i = 0; i < schema->n_children; i++) {
        if (own->children[i]->release) /* a consumer may have moved a child out */
            own->children[i]->release(own->children[i]);
        free(own->children[i]);
    }
    buf_free(&own->metadata);
    free(own->name);
    free(own);
    schema->release = NULL;
}

void field_export(const struct field *field, struct ArrowSchema *out)
{
    struct exported *own =
        xmalloc(sizeof(*own) + field->child_count * sizeof(struct ArrowSchema *));

    own->name = xstrdup(field->name);
    own->metadata = BUF(KIB);
    write_format(field, own->format, sizeof(own->format));
    write_metadata(field, &own->metadata);
    for (size_t i = 0; i < field->child_count; i++) {
        own->children[i] = xmalloc(sizeof(*out));
        field_export(&field->children[i], own->children[i]);
    }
    *out = (struct ArrowSchema){
        .format = own->format,
        .name = own->name,
        .metadata = own->metadata.data,
        .flags = field->nullable ? ARROW_FLAG_NULLABLE : 0,
        .n_children = (int64_t)field->child_count,
        .children = own->children,
        .release = release_schema,
        .private_data = own,
    };
}

/* --- Import --- */

static size_t take_size(const char **at)
{
    int32_t size;

    memcpy(&size, *at, sizeof(size));
    *at += sizeof(size);
    return MAX(size, 0);
}

static struct str take_str(const char **at)
{
    size_t size = take_size(at);

    *at += size;
    return (struct str){*at - size, size};
}

/* Its `data` is NULL if the key is not there. */
static struct str find_metadata(const struct ArrowSchema *schema, const char *key)
{
    const char *at = schema->metadata;

    for (size_t left = at ? take_size(&at) : 0; left > 0; left--) {
        bool is_wanted = str_is(take_str(&at), key);
        struct str value = take_str(&at);

        if (is_wanted)
            return value;
    }
    return (struct str){0};
}

static bool read_wide(const struct ArrowSchema *schema, struct field *field)
{
    int64_t precision, scale;

    for (enum int256 kind = U256; kind <= I256; kind++)
        if (str_is(find_metadata(schema, INT256), int256_names[kind]))
            field->int256 = kind;
    if (!parse_int64(find_metadata(schema, PRECISION), &precision) ||
        !parse_int64(find_metadata(schema, SCALE), &scale) || precision <= DECIMAL256_DIGITS)
        return false;
    return field_make_decimal(field, precision, scale) &&
           (!field->int256 || (scale == 0 && precision <= INT256_DIGITS));
}

/* From "PRECISION,SCALE[,BITS]". */
static bool read_decimal(struct str rest, struct field *field)
{
    struct str precision_text, scale_text;
    int64_t precision, scale;

    if (!str_split(&rest, ',', &precision_text) || !str_split(&rest, ',', &scale_text) ||
        !parse_int64(precision_text, &precision) || !parse_int64(scale_text, &scale) ||
        !field_make_decimal(field, precision, scale))
        return false;
    if (!rest.data || str_is(rest, "128"))
        return field->type == TYPE_DECIMAL128;
    return str_is(rest, "256") && field->type == TYPE_DECIMAL256;
}

static bool read_format(const char *format, struct field *field)
{
    int64_t size;

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (text_equal(format, formats[i].format)) {
            field->type = formats[i].type;
            field->scale = formats[i].scale;
            return true;
        }
    }
    if (text_starts_with(format, "d:"))
        return read_decimal(str_from(format + 2), field);
    if (text_starts_with(format, "w:") && parse_int64(str_from(format + 2), &size)) {
        field->type = TYPE_FIXED_BINARY;
        field->size = size;
        return size > 0 && field->size <= ROW_MAX_BYTES;
    }
    if (!text_starts_with(format, "ts") || !format[2] || !strchr(units, format[2]) ||
        format[3] != ':')
        return false;
    field->type = TYPE_TIMESTAMP;
    field->scale = 3 * (int)(strchr(units, format[2]) - units);
    field->is_utc = format[4] != 0;
    return true;
}

static bool refuse(const char *format, struct error *err)
{
    static const struct {
        const char *start, *name, *instead;
    } known[] = {
        {"n", "Null", "a type that can hold a value"},
        {"e", "Float16", "Float32"},
        {"U", "LargeUtf8", "Utf8"},
        {"vu", "Utf8View", "Utf8"},
        {"Z", "LargeBinary", "Binary"},
        {"vz", "BinaryView", "Binary"},
        {"d:", "this Decimal", "128 bits up to 38 digits and 256 beyond, and no negative scale"},
        {"tt", "this Time", "milliseconds or microseconds"},
        {"tD", "Duration", "Int64"},
        {"ti", "Interval", "Int64"},
        {"+L", "LargeList", "List"},
        {"+v", "ListView", "List"},
        {"+w", "FixedSizeList", "List"},
        {"+u", "Union", "a Struct"},
        {"+r", "RunEndEncoded", "the plain values"},
    };

    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_starts_with(format, known[i].start))
            return fail(err, "%s (\"%.32s\") is not supported", known[i].name, format) ||
                   with_hint(err, "use %s", known[i].instead);
    return fail(err, "\"%.32s\" is not an Arrow format", format);
}

static bool read_type(const struct ArrowSchema *schema, struct field *field, struct error *err)
{
    if (schema->dictionary)
        return fail(err, "Dictionary is not supported") || with_hint(err, "use the plain values");
    if (!read_format(schema->format, field))
        return refuse(schema->format, err);
    field->is_union = field->type == TYPE_STRUCT && find_metadata(schema, UNION).data;
    if (field->type == TYPE_UTF8 && find_metadata(schema, PRECISION).data &&
        !read_wide(schema, field))
        return fail(err, "its metadata describes no wide decimal");

    int64_t wanted = field->type == TYPE_STRUCT ? MAX(schema->n_children, 0)
                                                : field_layout(field) == LAYOUT_LIST;
    return (schema->n_children == wanted && (wanted == 0 || schema->children)) ||
           fail(err, "it has the wrong number of children for a %s", field_type_name(field).text);
}

struct importer {
    struct arena *arena;
    size_t count, depth;
};

static bool import(struct importer *importer, const struct ArrowSchema *schema, struct field *field,
                   struct error *err);

static bool import_child(struct importer *importer, const struct ArrowSchema *child,
                         struct field *parent, struct error *err)
{
    const char *name = child && child->name ? child->name : "";

    if (!utf8_is_valid(str_from(name)))
        return fail(err, "the name of a column is not UTF-8");
    if (field_find(parent, str_from(name)) != NO_FIELD)
        return fail(err, "two columns are named \"%s\"", name);
    return import(importer, child, field_add(importer->arena, parent, name, TYPE_UTF8), err) ||
           with_context(err, "column \"%s\"", name);
}

/* Each library has its own names for these, and equal types must have equal names. */
static bool name_children(struct field *field, struct error *err)
{
    struct field *child = field->children;

    if (!child || field->type == TYPE_STRUCT)
        return true;
    if (field->type == TYPE_LIST) {
        child->name = "item";
        return true;
    }
    if (child->type != TYPE_STRUCT || child->child_count != 2)
        return fail(err, "a map's child must be a struct of key and value");
    child->name = "entries";
    child->children[0].name = "key";
    child->children[1].name = "value";
    child->nullable = child->children[0].nullable = false;
    return true;
}

static bool import(struct importer *importer, const struct ArrowSchema *schema, struct field *field,
                   struct error *err)
{
    if (!schema || !schema->format)
        return fail(err, "its schema is missing");
    if (importer->count++ > FIELD_MAX_COUNT || importer->depth > FIELD_MAX_DEPTH)
        return fail(err, "a schema may have %d fields, nested %d deep", FIELD_MAX_COUNT,
                    FIELD_MAX_DEPTH);
    if (!read_type(schema, field, err))
        return false;
    field->nullable = schema->flags & ARROW_FLAG_NULLABLE;
    importer->depth++;
    for (int64_t i = 0; i < schema->n_children; i++)
        if (!import_child(importer, schema->children[i], field, err))
            return false;
    importer->depth--;
    return name_children(field, err);
}

bool field_import(struct arena *arena, const struct ArrowSchema *schema, struct field *field,
                  struct error *err)
{
    *field = (struct field){.name = arena_strdup(arena, schema->name ? schema->name : "")};
    return import(&(struct importer){.arena = arena}, schema, field, err);
}
