/* Works out an endpoint's URL and headers from the node's keys and its secret. */
#include "worker/engine/configure.h"

#include <ctype.h>

#include "worker/http/endpoint.h"

struct secret {
    const char *url, *header_name, *header_value;
    int type;
};

/* The aliases and `type` are those of a Turbo secret. */
static const struct option_def secret_keys[] = {
    {OPTION(struct secret, url, OPTION_TEXT), "where to POST", .secret = true},
    {OPTION(struct secret, header_name, OPTION_TEXT), "the header's name", .alias = "secretKey"},
    {OPTION(struct secret, header_value, OPTION_TEXT), "the header's value", .alias = "secretValue",
     .secret = true},
    {OPTION(struct secret, type, OPTION_CHOICE), "the kind of secret", CHOICES("httpauth")},
    {0},
};

static struct doc *map_of(struct arena *arena, const char *key, struct doc *value)
{
    struct doc *map = doc_new(arena, DOC_MAP);

    map->place = value->place;
    doc_add(arena, map, key, value);
    return map;
}

struct doc *endpoint_gather_secrets(struct arena *arena, struct doc *settings)
{
    struct doc *rest = doc_new(arena, DOC_MAP), *secrets = NULL;

    for (size_t i = 0; i < settings->count; i++) {
        const struct doc_entry *block = &settings->entries[i];
        const char *key = text_equal(block->key, "http_secret_header")  ? "header_name"
                          : text_equal(block->key, "http_secret_value") ? "header_value"
                                                                        : NULL;

        if (!key || (doc_is_set(block->value) && block->value->kind != DOC_MAP)) {
            doc_add(arena, rest, block->key, block->value)->place = block->place;
            continue;
        }
        for (size_t j = 0; j < block->value->count; j++) {
            const struct doc_entry *entry = &block->value->entries[j];

            secrets = doc_merge(arena, secrets,
                                map_of(arena, entry->key, map_of(arena, key, entry->value)));
        }
    }
    return secrets ? doc_merge(arena, rest, map_of(arena, "secrets", secrets)) : rest;
}

/* A value that was read from a file often ends with a line break. */
static const char *trimmed(struct arena *arena, const char *text)
{
    struct str core = str_trim(str_from(text));

    return arena_strndup(arena, core.data, core.size);
}

static void hide(struct endpoint *endpoint, struct arena *arena, const char *text)
{
    if (text && text[0])
        *ARENA_PUSH(arena, endpoint->hidden, endpoint->hidden_count) = text;
}

static bool has_header(const struct endpoint *endpoint, const char *name)
{
    for (size_t i = 0; i < endpoint->line_count; i++)
        if (str_is_nocase((struct str){endpoint->lines[i], strcspn(endpoint->lines[i], ":;")},
                          name))
            return true;
    return false;
}

/* A name that is refused is not quoted, as it may be a whole header with its value. */
static bool check_header(const char *name, const char *value, struct error *err)
{
    static const char *const framing[] = {"Content-Length", "Transfer-Encoding"};
    const char *c = name;

    while (*c && (isalnum((unsigned char)*c) || strchr("!#$%&'*+-.^_`|~", *c)))
        c++;
    if (*c || c == name)
        return fail(err, "a header's name must be letters, digits and signs such as \"-\"");
    for (c = value; *c; c++)
        if (iscntrl((unsigned char)*c) && *c != '\t')
            return fail(err, "the header \"%s\" has a line break or another control character",
                        name);
    for (size_t i = 0; i < COUNT_OF(framing); i++)
        if (str_is_nocase(str_from(name), framing[i]))
            return fail(err, "the header \"%s\" cannot be set, as it follows from the body", name);
    return true;
}

static bool add_header(struct endpoint *endpoint, struct arena *arena, const char *name,
                       const char *value, struct error *err)
{
    value = trimmed(arena, value);
    if (!check_header(name, value, err))
        return false;
    if (has_header(endpoint, name))
        return fail(err, "the header \"%s\" is given twice", name);

    /* To libcurl, "Name:" removes a header and "Name;" is an empty one. */
    const char *line = arena_printf(arena, "%s%s%s", name, value[0] ? ": " : ";", value);
    *ARENA_PUSH(arena, endpoint->lines, endpoint->line_count) = line;
    hide(endpoint, arena, value);
    return true;
}

static bool add_own_headers(struct endpoint *endpoint, struct arena *arena, struct error *err)
{
    const struct doc *headers = endpoint->headers;

    if (headers && headers->kind != DOC_MAP)
        return fail_at(err, headers->place, "\"headers\" must be a map, not %s",
                       doc_describe(headers));
    for (size_t i = 0; i < doc_count(headers); i++) {
        const struct doc_entry *header = &headers->entries[i];

        if (!doc_text(header->value))
            return fail_at(err, header->place, "a header's value must be text, not %s",
                           doc_describe(header->value));
        if (!add_header(endpoint, arena, header->key, header->value->text, err))
            return with_place(err, header->place);
    }
    return true;
}

static bool apply_secret(struct endpoint *endpoint, struct arena *arena, const struct doc *keys,
                         struct error *err)
{
    struct secret secret = {0};

    if (!options_apply(secret_keys, &secret, keys, err))
        return false;
    if (!secret.header_name != !secret.header_value || (!secret.header_name && !secret.url))
        return fail(err, "it lacks a header's %s", secret.header_name ? "value" : "name") ||
               with_hint(err, "give both header_name and header_value, or both "
                              "http_secret_header.NAME and http_secret_value.NAME");

    /* So a header that comes with a URL goes to no other. */
    if (secret.url && endpoint->url)
        return fail(err, "it has a URL, and so has the node") ||
               with_hint(err, "remove the node's \"url\"");
    if (secret.url) {
        endpoint->url = trimmed(arena, secret.url);
        hide(endpoint, arena, endpoint->url);
    }
    return !secret.header_name || add_header(endpoint, arena, trimmed(arena, secret.header_name),
                                             secret.header_value, err);
}

bool endpoint_configure(struct endpoint *endpoint, struct node *node, const struct doc *body,
                        struct error *err)
{
    struct arena *arena = &node->arena;
    const char *url_key = endpoint->url ? "url" : "secret_name";

    endpoint->node = node;
    if (!add_own_headers(endpoint, arena, err))
        return false;
    if (endpoint->secret_name) {
        struct place place = doc_get(body, "secret_name")->place;
        const struct doc *keys = configure_find_secret(node, endpoint->secret_name, place, err);

        if (!keys)
            return false;
        if (!apply_secret(endpoint, arena, keys, err))
            return with_context(err, "secret \"%s\"", endpoint->secret_name) ||
                   with_place(err, place);
    }
    if (!has_header(endpoint, "Content-Type"))
        *ARENA_PUSH(arena, endpoint->lines, endpoint->line_count) =
            "Content-Type: application/json";
    *ARENA_PUSH(arena, endpoint->lines, endpoint->line_count) = NULL;

    if (!endpoint->url)
        return fail(err, "\"url\" is missing") ||
               with_hint(err, "add it, or name a secret that has one with \"secret_name\"");
    if (!http_url_parse(arena, endpoint->url, &endpoint->address, err))
        return with_context(err, "url") || with_place(err, doc_get(body, url_key)->place);
    hide(endpoint, arena, endpoint->address.query);
    return true;
}
