#pragma once

#include <pthread.h>

/* Starts a joinable thread under a name that `top -H` and debuggers show. Aborts if it cannot. */
pthread_t thread_start(const char *name, void *(*run)(void *context), void *context);

/* How many more bytes the calling thread's stack can take. */
size_t thread_stack_left(void);
