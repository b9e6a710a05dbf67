#include "base/moment.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/quantity.h"

static bool read_calendar(const char *text, enum moment_use use, int64_t *out_utc_ns)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    bool whole_day = rest && !*rest;
    if (rest && (*rest == 'T' || *rest == ' '))
        rest = strptime(rest + 1, "%H:%M", &parts);
    if (rest && *rest == ':')
        rest = strptime(rest + 1, "%S", &parts);
    int64_t fraction_ns = rest ? time_scan_fraction_ns(&rest) : 0;
    if (rest && *rest)
        rest = strptime(rest, "%z", &parts);
    int day = parts.tm_mday;
    long offset_s = parts.tm_gmtoff;
    if (!rest || *rest || parts.tm_year < 70 || parts.tm_year > 300)
        return false;
    time_t seconds = timegm(&parts) - offset_s;
    *out_utc_ns = seconds * NS_PER_S + fraction_ns +
                  (whole_day && use != MOMENT_FROM ? 24 * NS_PER_H - NS_PER_MS : 0);
    /* timegm() would make 30 February a day in March. */
    return parts.tm_mday == day && seconds >= 0;
}

int moment_parse(const char *text, enum moment_use use, int64_t now_utc_ns, int64_t *out_utc_ns,
                 struct error *err)
{
    int64_t duration_ns;
    if (read_calendar(text, use, out_utc_ns))
        return 0;
    if (parse_duration_ns(text, &duration_ns, err) == 0) {
        *out_utc_ns = now_utc_ns + (use == MOMENT_UNTIL ? duration_ns : -duration_ns);
        return 0;
    }
    error_set(err, ERR_INPUT, "'%.60s' is not a date, a time or a duration", text);
    return error_hint(err,
                      "write 2031-04-05, '2031-04-05 06:00' (UTC), 2031-04-05T08:00+02:00, or 30d");
}
