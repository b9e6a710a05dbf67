#include "base/clock.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

static int64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_mono_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

int64_t clock_utc_ns(void)
{
    return read_clock_ns(CLOCK_REALTIME);
}

int64_t clock_thread_cpu_ns(void)
{
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void clock_sleep_ns(int64_t duration_ns)
{
    struct timespec duration = {duration_ns / NS_PER_S, duration_ns % NS_PER_S};
    if (duration_ns > 0)
        nanosleep(&duration, NULL);
}

struct time_text time_format(int64_t utc_ns)
{
    struct time_text out;
    time_t seconds = utc_ns / NS_PER_S;
    struct tm parts;
    gmtime_r(&seconds, &parts);
    size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out.text + length, sizeof out.text - length, ".%03dZ",
             (int)(utc_ns % NS_PER_S / NS_PER_MS));
    return out;
}

struct time_text time_stamp(int64_t utc_ns)
{
    struct time_text out;
    time_t seconds = utc_ns / NS_PER_S;
    struct tm parts;
    strftime(out.text, sizeof out.text, "%Y%m%d-%H%M%S", gmtime_r(&seconds, &parts));
    return out;
}

int64_t time_scan_fraction_ns(const char **cursor)
{
    int64_t fraction_ns = 0;
    if (**cursor == '.')
        for (int64_t digit_ns = NS_PER_S / 10; isdigit((unsigned char)*++*cursor); digit_ns /= 10)
            fraction_ns += (**cursor - '0') * digit_ns;
    return fraction_ns;
}

bool time_parse(const char *text, int64_t *utc_ns)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest)
        return false;
    int64_t fraction_ns = time_scan_fraction_ns(&rest);
    time_t seconds = timegm(&parts);
    if (strcmp(rest, "Z") != 0 || seconds < 0 || seconds >= INT64_MAX / NS_PER_S)
        return false;
    *utc_ns = seconds * NS_PER_S + fraction_ns;
    return true;
}
