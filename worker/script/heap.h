/* The memory of an isolate: counted, listed, and in the sizes that each row needs, reused. */
#pragma once

#include <quickjs/quickjs.h>

#include "common/base.h"

#define HEAP_STEP        ((size_t)16)
#define HEAP_SPARE_SIZES 64

struct isolate;

/* In front of each allocation. */
struct block {
    struct block *previous, *next;
    size_t size;
};

struct heap {
    struct block ring; /* of all blocks, spare ones included */
    size_t used, collect_at;
    bool has_refused;

    void *spares[HEAP_SPARE_SIZES]; /* by size in steps; each holds the address of the next */
    size_t spare_bytes;
};

/* A runtime that lives in the isolate's heap, until heap_close() frees both at once. */
NEVER_NULL JSRuntime *heap_open(struct isolate *isolate);
void heap_close(struct heap *heap);

/* For between two runs. */
void heap_collect_in_time(struct isolate *isolate);
