#include "worker/wasm/memory.h"

#include <sys/mman.h>

static _Thread_local struct memory *offered;

void memory_offer(struct memory *memory)
{
    offered = memory;
}

static uint8_t *get(void *self, size_t *size, size_t *capacity)
{
    struct memory *memory = self;

    *size = memory->size;
    *capacity = memory->reserved;
    return memory->data;
}

static struct wt_error *grow(void *self, size_t size)
{
    struct memory *memory = self;

    if (size > memory->limit || mprotect(memory->data, size, PROT_READ | PROT_WRITE) != 0) {
        memory->was_refused = true;
        return wt.error_new("out of memory");
    }
    memory->size = size;
    return NULL;
}

static void unmap(void *self)
{
    struct memory *memory = self;

    munmap(memory->data - memory->guard, memory->reserved + 2 * memory->guard);
    memory->data = NULL;
    memory->size = 0;
}

/* Compiled code checks no bounds: it relies on all that it can address being reserved. */
struct wt_error *memory_create(void *unused, const struct wt_memory_request *request,
                               struct wt_memory *out)
{
    struct memory *memory = offered;

    (void)unused;
    memory->reserved = MAX(request->reserved, memory->limit);
    memory->guard = request->guard;

    uint8_t *start = mmap(NULL, memory->reserved + 2 * memory->guard, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return wt.error_new("there is not enough address space for its memory");
    memory->data = start + memory->guard;

    struct wt_error *error = grow(memory, request->minimum);
    if (error)
        unmap(memory);
    else
        *out = (struct wt_memory){memory, get, grow, unmap};
    return error;
}
