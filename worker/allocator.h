/*
 * jemalloc's options. librdkafka allocates each message on one thread and frees it on another,
 * which deep thread caches of small sizes make a little cheaper. One arena then suffices, and saves
 * 15 MB. The default of keeping freed pages for ten seconds would cost 40 MB under load.
 */
#pragma once

#define ALLOCATOR_OPTIONS                                                                          \
    "tcache_max:1024,tcache_nslots_small_max:1024,lg_tcache_nslots_mul:4,narenas:1,"               \
    "dirty_decay_ms:1000"
