#include "common/random.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "common/log.h"

uint64_t random_u64(void)
{
    uint64_t value;

    if (getentropy(&value, sizeof(value)) != 0)
        log_abort("getentropy", errno);
    return value;
}

int64_t backoff_delay(unsigned failures)
{
    int64_t ceiling = 50L << MIN(failures, 10);

    ceiling = MIN(ceiling, 30 * 1000);
    return ceiling / 2 + (int64_t)(random_u64() % (ceiling / 2 + 1));
}
