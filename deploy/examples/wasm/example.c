/* Two transforms and a SQL function. "make build/examples/example.wasm" compiles them. */
#include "arrow.h"
#include "runnel.h"

#define PAGE_SIZE 65536

#define FAIL(message) runnel_fail(message, sizeof(message) - 1)

extern uint8_t __heap_base[];

uint32_t RUNNEL_EXPORT(runnel_abi_version)(void)
{
    return RUNNEL_ABI_VERSION;
}

/* The input is all that is ever allocated, so each one takes the place of the last. */
void *RUNNEL_EXPORT(runnel_alloc)(uint32_t size)
{
    uint32_t needed = ((uint64_t)(uintptr_t)__heap_base + size) / PAGE_SIZE + 1;
    uint32_t pages = __builtin_wasm_memory_size(0);

    if (needed > pages && __builtin_wasm_memory_grow(0, needed - pages) == SIZE_MAX)
        return 0;
    return __heap_base;
}

/* Takes any columns and passes them on. If one is `email`, it hides what comes before the "@". */
void RUNNEL_EXPORT(transform)(uint8_t *input, uint32_t size)
{
    struct arrow_column email;

    if (arrow_find(input, "email", &email)) {
        if (email.type != ARROW_UTF8) {
            FAIL("email must be a string");
            return;
        }

        char *text = email.values;
        for (uint32_t row = 0; row < email.rows; row++)
            for (int32_t at = email.offsets[row]; at < email.offsets[row + 1] && text[at] != '@';
                 at++)
                text[at] = '*';
    }
    runnel_write(input, size);
}

/* Takes `id` and `amount`, and makes {id: int64, fee: float64}. The rows keep their _gs_op. */
void RUNNEL_EXPORT(fees)(uint8_t *input, uint32_t size)
{
    struct arrow_column id, amount;

    (void)size;
    if (!arrow_find(input, "id", &id) || id.type != ARROW_INT64 ||
        !arrow_find(input, "amount", &amount) || amount.type != ARROW_FLOAT64) {
        FAIL("fees needs an int64 id and a float64 amount");
        return;
    }

    double *values = amount.values;
    for (uint32_t row = 0; row < amount.rows; row++)
        values[row] /= 50;
    arrow_write((const char *[]){"id", "fee"}, (struct arrow_column[]){id, amount}, 2);
}

/* A SQL function from float64 to float64: 2x + 1, or NULL for NULL. */
void RUNNEL_EXPORT(score)(uint8_t *input, uint32_t size)
{
    struct arrow_column x;

    (void)size;
    if (!arrow_find(input, "arg0", &x) || x.type != ARROW_FLOAT64) {
        FAIL("score needs a float64");
        return;
    }

    double *values = x.values;
    for (uint32_t row = 0; row < x.rows; row++)
        values[row] = 2 * values[row] + 1;
    arrow_write((const char *[]){"result"}, &x, 1);
}
