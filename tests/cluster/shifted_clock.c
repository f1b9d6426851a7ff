/* Linked with --wrap=clock_gettime: adds the seconds in /run/offset to the wall clock. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = __real_clock_gettime(clock, time);
    char text[32];
    FILE *file = clock == CLOCK_REALTIME ? fopen("/run/offset", "re") : NULL;
    if (file && fgets(text, sizeof text, file))
        time->tv_sec += strtol(text, NULL, 10);
    if (file)
        fclose(file);
    return result;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
