/*
 * measure PROGRAM [ARG...]: runs it, and passes on its success. It prints the program's process id
 * before it starts, and what it cost when it has ended. A child's peak memory starts from its
 * parent's, so the parent has to be this small.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    struct rusage usage;
    int status;

    if (argc < 2) {
        fputs("usage: measure PROGRAM [ARG...]\n", stderr);
        return EXIT_USAGE;
    }
    int64_t start = clock_now();
    pid_t child = fork();
    if (child == 0 && dprintf(STDOUT_FILENO, "process %d\n", getpid()) > 0)
        execvp(argv[1], argv + 1);
    if (child <= 0 || wait4(child, &status, 0, &usage) < 0) {
        perror(argv[1]);
        return EXIT_FAILED;
    }
    printf("cost {\"wall_s\": %.3f, \"cpu_s\": %.6f, \"peak_rss_mb\": %.1f}\n",
           (double)(clock_now() - start) / 1e3, seconds(usage.ru_utime) + seconds(usage.ru_stime),
           (double)usage.ru_maxrss * KIB / 1e6);
    return status == 0 ? EXIT_DONE : EXIT_FAILED;
}
