#include "tests/support/test.h"
#include "worker/tables/keyset.h"

#define KEYS     3000
#define MAX_KEYS 1500

/* The model has the number of each key's last entry. An entry's time is its number. */
TEST(it_agrees_with_a_model_as_it_grows_wraps_and_expires)
{
    struct keyset *set = keyset_new(NULL, MAX_KEYS, true);
    struct digest *digests = ARENA_NEW(test_arena(), struct digest, KEYS);
    int64_t *added = ARENA_NEW(test_arena(), int64_t, KEYS), first = 1, wrong = 0;

    for (int key = 0; key < KEYS; key++)
        digests[key] = keyset_digest(str_from(test_printf("%d", key)));
    for (int64_t now = 1; now <= 50000; now++) {
        int64_t key = test_random_between(0, KEYS - 1);
        bool has = added[key] >= first;

        wrong += keyset_has(set, digests[key]) != has;
        (has ? keyset_remove : keyset_add)(set, digests[key], now);
        added[key] = has ? 0 : now;
        first = MAX(first, now + 1 - MAX_KEYS);
        if (now % 5000 == 0) {
            first = now + 1 - test_random_between(0, MAX_KEYS);
            keyset_expire(set, first - 1);
        }
    }
    ck_assert_int_eq(wrong, 0);
    keyset_free(set);
}
