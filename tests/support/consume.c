#include "tests/support/consume.h"

#include "tests/support/kafka_tools.h"

const char *consume(const char *topic, const char *option)
{
    return kafka_tool((const char *const[]){"consume", topic, option, NULL}, "");
}
