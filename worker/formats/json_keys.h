/*
 * Finds the field that each key of an object names. The objects of a stream mostly come from one
 * writer, so it remembers the bytes that led from each value to the next, such as `, "id": `. If
 * they come again they are as valid and mean the same, and one comparison replaces parsing them.
 */
#pragma once

#include "worker/arrow/field.h"

#define NO_LEAD SIZE_MAX /* longer than any text, so it never matches */

/* What came last time at one place: the start of an object, or after some key's value. */
struct key_guess {
    char lead[72];
    size_t lead_size;       /* or NO_LEAD */
    size_t child;           /* that the lead's key names, or NO_FIELD */
    struct key_guess *next; /* for the place after that key's value */
};

struct json_keys {
    size_t child_count, unknown_count;
    struct key_guess first;
    struct key_guess *after; /* one for each child, then some that unknown keys share */
    struct key_slot *slots;  /* a hash table of the children's names */
    size_t slot_mask;
};

void json_keys_init(struct json_keys *keys, struct arena *arena, const struct field *parent,
                    bool expects_unknown);

/* Makes `guess` expect `lead`, which json_next_member() has just read and found `key` in. */
void json_keys_learn(struct json_keys *keys, struct key_guess *guess, struct str lead,
                     struct str key);

static inline struct str key_guess_lead(const struct key_guess *guess)
{
    return (struct str){guess->lead, guess->lead_size};
}
