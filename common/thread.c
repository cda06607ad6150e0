#include "common/thread.h"

#include <stdlib.h>

#include "common/log.h"
#include "common/text.h"

pthread_t thread_start(const char *name, void *(*run)(void *context), void *context)
{
    char short_name[16]; /* the kernel's limit */
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, run, context);

    if (problem)
        log_abort("cannot start a thread", problem);
    text_copy(short_name, sizeof(short_name), name);
    pthread_setname_np(thread, short_name);
    return thread;
}

size_t thread_stack_left(void)
{
    static _Thread_local void *bottom;
    pthread_attr_t attributes;
    size_t size;

    if (!bottom && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)bottom;
}
