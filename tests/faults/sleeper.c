/* Preloaded, this shows a process what it would see after its machine had slept: the date and the time since boot have
 * jumped, and the monotonic clock has not. The size of the file $SLEPT is the number of seconds slept. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    struct stat slept;
    const char *path = getenv("SLEPT");
    int result = syscall(SYS_clock_gettime, clock, now);
    if ((clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME) && path && stat(path, &slept) == 0)
        now->tv_sec += slept.st_size;
    return result;
}
