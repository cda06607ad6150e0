/* For SHA256_Init(). What replaces it allocates for each digest, at several times the cost. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "worker/tables/keyset.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "common/alloc.h"
#include "common/random.h"

#define PAGE_ENTRIES    1024
#define PAGES_PER_WRITE 32

/* A page is these in base 64, little-endian. Their size is a multiple of 3, so none is padded. */
struct record {
    struct digest key;
    int64_t at; /* negated for a removal */
};

#define RECORD_TEXT_SIZE (sizeof(struct record) / 3 * 4)

struct entry {
    struct record record;
    int64_t previous;
};

struct keyset {
    struct node *node;
    int64_t max_keys;
    bool forgets;
    uint64_t salt; /* whoever picks the keys must not be able to pick their buckets */

    int64_t first, next; /* from 1, so that 0 ends every chain */
    struct entry *ring;
    int64_t *buckets;
    unsigned bits; /* both have 2^bits items */

    int64_t written_to; /* the entries before this one need no writing */
    int64_t first_page; /* the pages before this one have been deleted */
};

static struct entry *entry_at(const struct keyset *set, int64_t number)
{
    return &set->ring[number & ((INT64_C(1) << set->bits) - 1)];
}

static int64_t *bucket_of(const struct keyset *set, struct digest key)
{
    return &set->buckets[key.words[0] * set->salt >> (64 - set->bits)];
}

static void put(struct keyset *set, int64_t number, struct record record)
{
    int64_t *bucket = bucket_of(set, record.key);

    *entry_at(set, number) = (struct entry){record, *bucket};
    *bucket = number;
}

static void resize(struct keyset *set, unsigned bits)
{
    struct keyset old = *set;

    free(old.buckets);
    set->bits = bits;
    set->ring = xcalloc((size_t)1 << bits, sizeof(*set->ring));
    set->buckets = xcalloc((size_t)1 << bits, sizeof(*set->buckets));
    for (int64_t number = set->first; number < set->next; number++)
        put(set, number, entry_at(&old, number)->record);
    free(old.ring);
}

struct keyset *keyset_new(struct node *node, int64_t max_keys, bool forgets)
{
    struct keyset *set = xmalloc(sizeof(*set));

    *set = (struct keyset){
        .node = node,
        .max_keys = max_keys,
        .forgets = forgets,
        .salt = random_u64() | 1,
        .first = 1,
        .next = 1,
        .written_to = 1,
    };
    resize(set, 8);
    return set;
}

void keyset_free(struct keyset *set)
{
    if (!set)
        return;
    free(set->ring);
    free(set->buckets);
    free(set);
}

struct digest keyset_digest(struct str key)
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    struct digest digest;
    SHA256_CTX state;

    SHA256_Init(&state);
    SHA256_Update(&state, key.data, key.size);
    SHA256_Final(bytes, &state);
    memcpy(&digest, bytes, sizeof(digest));
    return digest;
}

bool keyset_has(const struct keyset *set, struct digest key)
{
    for (int64_t number = *bucket_of(set, key); number >= set->first;) {
        const struct entry *entry = entry_at(set, number);

        if (memcmp(&entry->record.key, &key, sizeof(key)) == 0)
            return entry->record.at > 0;
        number = entry->previous;
    }
    return false;
}

bool keyset_is_full(const struct keyset *set)
{
    return set->next - set->first >= set->max_keys;
}

static void append(struct keyset *set, struct record record)
{
    if (set->forgets && keyset_is_full(set))
        set->first++;
    if (set->next - set->first == INT64_C(1) << set->bits)
        resize(set, set->bits + 1);
    put(set, set->next++, record);
}

void keyset_add(struct keyset *set, struct digest key, int64_t now)
{
    append(set, (struct record){key, now});
}

void keyset_remove(struct keyset *set, struct digest key, int64_t now)
{
    append(set, (struct record){key, -now});
}

void keyset_expire(struct keyset *set, int64_t until)
{
    while (set->first < set->next && imaxabs(entry_at(set, set->first)->record.at) <= until)
        set->first++;
}

/* --- The state store --- */

static const char *head_key(const struct keyset *set, struct arena *arena)
{
    return arena_printf(arena, "%s" STATE_PAGED_SUFFIX, set->node->name);
}

static const char *page_key(const struct keyset *set, struct arena *arena, int64_t page)
{
    return arena_printf(arena, "%s" STATE_PAGED_SUFFIX "/%" PRId64, set->node->name, page);
}

static int64_t page_end(int64_t number)
{
    return (number / PAGE_ENTRIES + 1) * PAGE_ENTRIES;
}

static bool fail_damaged(const struct keyset *set, const char *key, struct error *err)
{
    return fail(err, "the state row \"%s\" is damaged", key) ||
           with_hint(err, "clear the row \"%s" STATE_PAGED_SUFFIX "\" to start afresh",
                     set->node->name);
}

/*
 * A page that is ahead of the checkpoint may have gained entries, and forgotten others. Then all
 * the older ones must go too, or a key would come back without its removal.
 */
static bool restore_page(struct keyset *set, int64_t end, struct arena *arena, struct error *err)
{
    const char *key = page_key(set, arena, set->next / PAGE_ENTRIES);
    const struct doc *page;
    int64_t first;

    if (!node_load_state(set->node, key, arena, &page, err))
        return false;

    const char *text = doc_get_text(page, "entries");
    if (!text || !doc_get_int(page, "first", &first) || first < 1 ||
        first + (int64_t)(strlen(text) / RECORD_TEXT_SIZE) < end)
        return fail_damaged(set, key, err);
    if (first > set->next)
        set->first = set->next = MIN(first, end);
    while (set->next < end) {
        struct record record;

        if (EVP_DecodeBlock((unsigned char *)&record,
                            (const unsigned char *)text + (set->next - first) * RECORD_TEXT_SIZE,
                            RECORD_TEXT_SIZE) != sizeof(record))
            return fail_damaged(set, key, err);
        append(set, record);
    }
    return true;
}

static bool restore_head(struct keyset *set, int64_t *next, struct arena *arena, struct error *err)
{
    const char *key = head_key(set, arena);
    const struct doc *head;
    int64_t first = *next = 1;

    if (!node_load_state(set->node, key, arena, &head, err))
        return false;
    if (head && (!doc_get_int(head, "first", &first) || !doc_get_int(head, "next", next) ||
                 first < 1 || *next < first || *next > INT64_MAX / 2))
        return fail_damaged(set, key, err);
    set->first_page = first / PAGE_ENTRIES;
    set->first = set->next = set->forgets ? MAX(first, *next - set->max_keys) : first;
    set->written_to = *next;
    resize(set, set->bits);
    return true;
}

bool keyset_restore(struct keyset *set, struct error *err)
{
    struct arena arena = {0};
    int64_t next;
    bool ok = restore_head(set, &next, &arena, err);

    while (ok && set->next < next) {
        ok = (!event_is_set(set->node->cancel) || fail(err, "interrupted")) &&
             restore_page(set, MIN(page_end(set->next), next), &arena, err);
        arena_free(&arena);
    }
    arena_free(&arena);
    return ok;
}

static struct state_row format_page(const struct keyset *set, int64_t end, struct arena *arena)
{
    int64_t page = (end - 1) / PAGE_ENTRIES, first = MAX(page * PAGE_ENTRIES, set->first);
    unsigned char *text = arena_alloc(arena, (end - first) * RECORD_TEXT_SIZE + 1);

    for (int64_t number = first; number < end; number++)
        EVP_EncodeBlock(text + (number - first) * RECORD_TEXT_SIZE,
                        (const unsigned char *)&entry_at(set, number)->record,
                        sizeof(struct record));
    return (struct state_row){
        page_key(set, arena, page),
        arena_printf(arena, "{\"first\":%" PRId64 ",\"entries\":\"%s\"}", first, text)};
}

/* Writes pages until no more than `backlog` entries wait. */
static bool write_pages(struct keyset *set, int64_t backlog, struct error *err)
{
    set->written_to = MAX(set->written_to, set->first);
    while (set->next - set->written_to > backlog) {
        struct state_row rows[PAGES_PER_WRITE];
        struct arena arena = {0};
        int64_t end = set->written_to;
        size_t count = 0;

        while (count < COUNT_OF(rows) && end < set->next) {
            end = MIN(page_end(end), set->next);
            rows[count++] = format_page(set, end, &arena);
        }
        bool ok = node_store_state(set->node, rows, count, err);
        arena_free(&arena);
        if (!ok)
            return false;
        set->written_to = end;
    }
    return true;
}

bool keyset_write_ahead(struct keyset *set, struct error *err)
{
    return write_pages(set, (int64_t)PAGES_PER_WRITE * PAGE_ENTRIES, err);
}

bool keyset_mark(struct keyset *set, struct checkpoint *checkpoint, struct error *err)
{
    struct arena arena = {0};

    if (!write_pages(set, 0, err))
        return false;
    checkpoint_put(checkpoint, head_key(set, &arena),
                   arena_printf(&arena, "{\"first\":%" PRId64 ",\"next\":%" PRId64 "}", set->first,
                                set->next));
    for (; set->first_page < set->first / PAGE_ENTRIES; set->first_page++)
        checkpoint_put(checkpoint, page_key(set, &arena, set->first_page), NULL);
    for (int64_t page = set->first_page; page <= set->next / PAGE_ENTRIES; page++)
        checkpoint_keep(checkpoint, page_key(set, &arena, page));
    arena_free(&arena);
    return true;
}
