#include "tests/support/kafka_tools.h"

int main(int argc, char **argv)
{
    kafka_tools_start();
    return test_main(argc, argv, 180);
}
