/*
 * jemalloc's options. librdkafka allocates each message on one thread and frees it on another, so
 * large thread caches save a tenth of the CPU time. With those, one arena is enough, and it saves
 * 15 MB. The default of keeping freed pages for ten seconds would cost 40 MB under load.
 */
#pragma once

#define ALLOCATOR_OPTIONS                                                                          \
    "tcache_nslots_small_max:2048,lg_tcache_nslots_mul:5,narenas:1,dirty_decay_ms:1000"
