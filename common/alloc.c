#include "common/alloc.h"

#include <string.h>

#include "common/log.h"

void *xcheck(void *memory)
{
    if (!memory)
        log_abort("out of memory", 0);
    return memory;
}

void *xmalloc(size_t size)
{
    return xcheck(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return xcheck(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *memory, size_t size)
{
    return xcheck(realloc(memory, MAX(size, 1)));
}

char *xstrdup(const char *text)
{
    return xcheck(strdup(text));
}
