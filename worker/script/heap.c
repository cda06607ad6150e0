#include "worker/script/heap.h"

#include "common/alloc.h"
#include "worker/script/isolate.h"

/* Enough for the small blocks that a script takes between two polls, or for a stack trace. */
#define OVERDRAFT   (2 * MIB)
#define LARGE_BLOCK (256 * KIB)

#ifdef __SANITIZE_ADDRESS__ /* which can only watch over memory that is really freed */
#define MAX_SPARE_BYTES 1
#else
#define MAX_SPARE_BYTES (256 * KIB)
#endif

static size_t limit_of(const struct isolate *isolate)
{
    return (size_t)isolate->limits.max_memory_mb * MIB;
}

/*
 * After a breach small blocks are still granted, so that the script gets to the next poll and the
 * error can be made. Large ones are not, which ends a loop that is too slow to poll in time.
 */
static bool may_overdraw(struct isolate *isolate, size_t size)
{
    struct heap *heap = &isolate->heap;
    size_t overdraft = OVERDRAFT * (1 + heap->has_refused + isolate->was_interrupted);

    isolate_note_breach(isolate, BREACH_MEMORY);
    if (size < LARGE_BLOCK && heap->used + size <= limit_of(isolate) + overdraft)
        return true;
    heap->has_refused = true;
    return false;
}

static ALWAYS_INLINE bool may_grow(struct isolate *isolate, size_t size)
{
    size_t limit = limit_of(isolate);

    return !UNLIKELY(isolate->breach || size > limit || isolate->heap.used + size > limit) ||
           may_overdraw(isolate, size);
}

static struct block *block_of(const void *memory)
{
    return (struct block *)memory - 1;
}

static struct block *attach(struct heap *heap, struct block *block, size_t size)
{
    *block = (struct block){&heap->ring, heap->ring.next, size};
    return block->next->previous = heap->ring.next = block;
}

static struct block *detach(struct block *block)
{
    block->previous->next = block->next;
    block->next->previous = block->previous;
    return block;
}

static size_t size_of(const void *memory)
{
    return memory ? block_of(memory)->size : 0;
}

static void *allocate(JSMallocState *state, size_t size)
{
    struct isolate *isolate = state->opaque;
    struct heap *heap = &isolate->heap;
    size_t steps = size / HEAP_STEP + 1;
    void **memory = steps < COUNT_OF(heap->spares) ? heap->spares[steps] : NULL;

    if (!may_grow(isolate, size))
        return NULL;
    size = steps * HEAP_STEP;
    if (memory) {
        heap->spares[steps] = *memory;
        heap->spare_bytes -= size;
    } else {
        memory =
            (void *)SHIELDED(isolate, attach(heap, xmalloc(sizeof(struct block) + size), size) + 1);
    }
    state->malloc_size = heap->used += sizeof(struct block) + size;
    return memory;
}

static void release(JSMallocState *state, void *memory)
{
    struct isolate *isolate = state->opaque;
    struct heap *heap = &isolate->heap;
    size_t size = size_of(memory), steps = size / HEAP_STEP;

    if (!memory)
        return;
    state->malloc_size = heap->used -= sizeof(struct block) + size;
    if (steps < COUNT_OF(heap->spares) && heap->spare_bytes + size <= MAX_SPARE_BYTES) {
        *(void **)memory = heap->spares[steps];
        heap->spares[steps] = memory;
        heap->spare_bytes += size;
    } else {
        SHIELDED(isolate, (free(detach(block_of(memory))), true));
    }
}

/* In place if it can be, so that a growing array is not counted twice. */
static void *resize_large(JSMallocState *state, struct block *block, size_t size)
{
    struct isolate *isolate = state->opaque;
    struct heap *heap = &isolate->heap;

    if (size > block->size && !may_grow(isolate, size - block->size))
        return NULL;
    state->malloc_size = heap->used += size - block->size;
    return SHIELDED(isolate,
                    attach(heap, xrealloc(detach(block), sizeof(*block) + size), size) + 1);
}

static void *resize(JSMallocState *state, void *memory, size_t size)
{
    size_t old_size = size_of(memory);
    void *moved = NULL;

    if (MIN(size, old_size) >= HEAP_STEP * HEAP_SPARE_SIZES)
        return resize_large(state, block_of(memory), size);
    if (size > 0 && !(moved = allocate(state, size)))
        return NULL;
    if (memory && moved)
        memcpy(moved, memory, MIN(size, old_size));
    release(state, memory);
    return moved;
}

JSRuntime *heap_open(struct isolate *isolate)
{
    static const JSMallocFunctions functions = {allocate, release, resize, size_of};
    struct heap *heap = &isolate->heap;

    *heap = (struct heap){.ring = {&heap->ring, &heap->ring}, .collect_at = limit_of(isolate) / 2};
    return xcheck(JS_NewRuntime2(&functions, isolate));
}

void heap_close(struct heap *heap)
{
    for (struct block *block = heap->ring.next, *next; block != &heap->ring; block = next) {
        next = block->next;
        free(block);
    }
}

/* QuickJS collects cycles when its heap has grown by half, which near the limit is too late. */
void heap_collect_in_time(struct isolate *isolate)
{
    struct heap *heap = &isolate->heap;

    if (heap->used < heap->collect_at)
        return;
    JS_RunGC(JS_GetRuntime(isolate->js));
    heap->collect_at = (heap->used + limit_of(isolate)) / 2;
}
