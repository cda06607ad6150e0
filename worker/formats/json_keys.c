#include "worker/formats/json_keys.h"

/* A power of two. Unknown keys that share a guess only make it wrong more often. */
#define UNKNOWN_KEY_GUESSES 64

struct key_slot {
    struct str name; /* its `data` is NULL in a free slot */
    size_t child;
};

/* The slot that has `name`, or else a free one. */
static ALWAYS_INLINE struct key_slot *find_slot(const struct json_keys *keys, struct str name,
                                                uint64_t hash)
{
    for (;; hash++) {
        struct key_slot *slot = &keys->slots[hash & keys->slot_mask];

        if (!slot->name.data ||
            (slot->name.size == name.size && equal_small(slot->name.data, name.data, name.size)))
            return slot;
    }
}

void json_keys_init(struct json_keys *keys, struct arena *arena, const struct field *parent,
                    bool expects_unknown)
{
    size_t slot_count = 1, unknown_count = expects_unknown ? UNKNOWN_KEY_GUESSES : 1;

    while (slot_count < 4 * parent->child_count)
        slot_count *= 2;
    *keys = (struct json_keys){
        .child_count = parent->child_count,
        .unknown_count = unknown_count,
        .first.lead_size = NO_LEAD,
        .after = ARENA_NEW(arena, struct key_guess, parent->child_count + unknown_count),
        .slots = ARENA_NEW(arena, struct key_slot, slot_count),
        .slot_mask = slot_count - 1,
    };
    for (size_t i = 0; i < parent->child_count + unknown_count; i++)
        keys->after[i].lead_size = NO_LEAD;
    for (size_t i = parent->child_count; i-- > 0;) {
        struct str name = str_from(parent->children[i].name);

        *find_slot(keys, name, text_hash(name)) = (struct key_slot){name, i};
    }
}

void json_keys_learn(struct json_keys *keys, struct key_guess *guess, struct str lead,
                     struct str key)
{
    uint64_t hash = text_hash(key);
    const struct key_slot *slot = find_slot(keys, key, hash);

    guess->lead_size = lead.size <= sizeof(guess->lead) ? lead.size : NO_LEAD;
    copy_small(guess->lead, lead.data, MIN(lead.size, sizeof(guess->lead)));
    guess->child = slot->name.data ? slot->child : NO_FIELD;
    guess->next =
        &keys->after[slot->name.data ? slot->child
                                     : keys->child_count + (hash & (keys->unknown_count - 1))];
}
