/*
 * An instance's linear memory. Wasmtime could limit its own, but would not tell that it had refused
 * to grow it, and a module that then aborts would seem to do so for no reason.
 */
#pragma once

#include "worker/wasm/wasmtime.h"

struct memory {
    size_t limit;
    bool was_refused;

    uint8_t *data; /* it never moves */
    size_t size;
    size_t reserved, guard;
};

/* The next instance that this thread makes gets `memory`, of which only `limit` need be set. */
void memory_offer(struct memory *memory);

/* For Wasmtime to call. */
struct wt_error *memory_create(void *unused, const struct wt_memory_request *request,
                               struct wt_memory *out);

/* NULL unless all those bytes are inside it. */
static inline void *memory_at(const struct memory *memory, uint64_t address, uint64_t size)
{
    return memory->data && address + size <= memory->size ? memory->data + address : NULL;
}
