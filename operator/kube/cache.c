#include "operator/kube/cache.h"

#include <pthread.h>

#include "common/alloc.h"
#include "operator/kube/key.h"
#include "operator/kube/object.h"
#include "operator/kube/table.h"

struct entry {
    struct cached object; /* points into `text` */
    uint64_t mark;        /* the writer's alone */
    char text[];
};

struct cache {
    struct cache_config config;
    uint64_t mark;

    /* Readers take the lock. The one writer takes it only to change the table. */
    pthread_mutex_t lock;
    struct table entries;
};

struct cache *cache_new(struct cache_config config)
{
    struct cache *cache = xcalloc(1, sizeof(*cache));

    cache->config = config;
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void cache_free(struct cache *cache)
{
    table_free(&cache->entries);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static struct cached copy_out(struct arena *arena, const struct cached *object)
{
    return (struct cached){
        .namespace = arena_strdup(arena, object->namespace),
        .name = arena_strdup(arena, object->name),
        .owner = object->owner ? arena_strdup(arena, object->owner) : NULL,
        .json = {arena_strndup(arena, object->json.data, object->json.size), object->json.size},
    };
}

const struct cached *cache_get(struct cache *cache, struct arena *arena, const char *key)
{
    struct cached *copy = NULL;

    pthread_mutex_lock(&cache->lock);
    const struct entry *entry = table_get(&cache->entries, key);
    if (entry) {
        copy = ARENA_NEW(arena, struct cached, 1);
        *copy = copy_out(arena, &entry->object);
    }
    pthread_mutex_unlock(&cache->lock);
    return copy;
}

/* The rows of a namespace are those from `*first` up to the result. Needs the lock. */
static size_t find_namespace(const struct cache *cache, const char *namespace, size_t *first)
{
    const struct table *entries = &cache->entries;
    struct key prefix = key_of(namespace, "");
    size_t end = *first = table_seek(entries, prefix.text);

    while (end < entries->count && text_starts_with(entries->rows[end].key, prefix.text))
        end++;
    return end;
}

size_t cache_owned(struct cache *cache, struct arena *arena, const char *namespace,
                   const char *owner, struct cached **objects)
{
    size_t count = 0;

    *objects = NULL;
    pthread_mutex_lock(&cache->lock);
    for (size_t i, end = find_namespace(cache, namespace, &i); i < end; i++) {
        const struct entry *entry = cache->entries.rows[i].value;

        if (entry->object.owner && text_equal(entry->object.owner, owner))
            *ARENA_PUSH(arena, *objects, count) = copy_out(arena, &entry->object);
    }
    pthread_mutex_unlock(&cache->lock);
    return count;
}

void cache_each_key(struct cache *cache, const char *namespace,
                    void (*visit)(void *context, const char *key), void *context)
{
    pthread_mutex_lock(&cache->lock);
    for (size_t i, end = find_namespace(cache, namespace, &i); i < end; i++)
        visit(context, cache->entries.rows[i].key);
    pthread_mutex_unlock(&cache->lock);
}

static const char *pack(char **at, struct str text)
{
    char *start = *at;

    memcpy(start, text.data, text.size);
    start[text.size] = '\0';
    *at += text.size + 1;
    return start;
}

static struct entry *entry_new(const struct cache *cache, struct str json, struct error *err)
{
    cJSON *object = object_parse(json, err);
    bool is_abridged = object && cache->config.abridge && cache->config.abridge(object);
    char *abridged = is_abridged ? object_print(object) : NULL;
    const char *namespace = object_text(object, "metadata.namespace");
    const char *name = object_text(object, "metadata.name");
    const char *label = cache->config.owner_label;
    const char *owner = label ? object_label(object, label) : NULL;
    struct entry *entry = NULL;

    if (abridged)
        json = str_from(abridged);
    if (namespace && name) {
        size_t size = strlen(namespace) + strlen(name) + (owner ? strlen(owner) : 0) + json.size;

        entry = xmalloc(sizeof(*entry) + size + 4);
        char *at = entry->text;
        entry->mark = cache->mark;
        entry->object.namespace = pack(&at, str_from(namespace));
        entry->object.name = pack(&at, str_from(name));
        entry->object.owner = owner ? pack(&at, str_from(owner)) : NULL;
        entry->object.json = (struct str){pack(&at, json), json.size};
    } else if (object) {
        error_set(err, ERROR_TRANSIENT, "the API server sent an object without a name");
    }
    free(abridged);
    cJSON_Delete(object);
    return entry;
}

/* Gives `key` the entry `fresh`, or none, and then tells of what changed. */
static void replace(struct cache *cache, const char *key, struct entry *fresh)
{
    const struct entry *entry = table_get(&cache->entries, key);
    struct arena scratch = {0};
    struct cached old = entry ? copy_out(&scratch, &entry->object) : (struct cached){0};

    pthread_mutex_lock(&cache->lock);
    if (fresh)
        table_put(&cache->entries, key, fresh);
    else
        table_remove(&cache->entries, key);
    pthread_mutex_unlock(&cache->lock);

    if (!fresh || !str_equal(old.json, fresh->object.json)) {
        if (old.name)
            cache->config.on_change(cache->config.context, &old);
        if (fresh)
            cache->config.on_change(cache->config.context, &fresh->object);
    }
    arena_free(&scratch);
}

bool cache_put(struct cache *cache, struct str json, struct error *err)
{
    struct entry *entry = entry_new(cache, json, err);

    if (!entry)
        return false;
    struct key key = key_of(entry->object.namespace, entry->object.name);
    if (cache->entries.count >= CACHE_MAX_OBJECTS && !table_get(&cache->entries, key.text)) {
        free(entry);
        return fail(err, "there are more than %d of them", CACHE_MAX_OBJECTS);
    }
    replace(cache, key.text, entry);
    return true;
}

bool cache_delete(struct cache *cache, struct str json, struct error *err)
{
    struct entry *entry = entry_new(cache, json, err);

    if (!entry)
        return false;
    replace(cache, key_of(entry->object.namespace, entry->object.name).text, NULL);
    free(entry);
    return true;
}

void cache_mark(struct cache *cache)
{
    cache->mark++;
}

void cache_sweep(struct cache *cache)
{
    for (size_t i = cache->entries.count; i-- > 0;) {
        const struct table_row *row = &cache->entries.rows[i];

        if (((const struct entry *)row->value)->mark != cache->mark)
            replace(cache, row->key, NULL);
    }
}
