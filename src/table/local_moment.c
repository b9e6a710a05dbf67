#include "table/local_moment.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "table/datetime.h"
#include "table/zone.h"

static int shown_time(const char *text, const struct datetime *time, int order, int64_t *shown_ns,
                      struct error *err)
{
    bool either = time->day_first_ns != NO_DATE && time->month_first_ns != NO_DATE &&
                  time->day_first_ns != time->month_first_ns;
    bool month_first = either ? order == DATE_MONTH_FIRST : time->day_first_ns == NO_DATE;
    *shown_ns = month_first ? time->month_first_ns : time->day_first_ns;
    if (!either || order == DATE_DAY_FIRST || order == DATE_MONTH_FIRST)
        return 0;
    error_set(err, ERR_INPUT, "in '%s', either the day or the month may come first", text);
    return error_hint(err, "write it as 2031-04-05, or give --date-order");
}

static bool is_date_alone(const char *text, int64_t shown_ns)
{
    return shown_ns % (24 * NS_PER_H) == 0 && !strchr(text, ':') && !strstr(text, "T00") &&
           strspn(text, "0123456789") <= 8;
}

int local_moment_parse(const char *text, enum moment_use use, const struct sheet_options *options,
                       int64_t now_utc_ns, int64_t *out_utc_ns, bool *assumed_utc,
                       struct error *err)
{
    struct datetime time;
    int64_t shown_ns, back_ns = 0;
    double epoch_s;
    if (str_equal(text, "now") || parse_duration_ns(text, &back_ns, err) == 0) {
        *out_utc_ns = now_utc_ns - back_ns;
        return 0;
    }
    if (parse_number(text, &epoch_s, err) == 0 && epoch_s >= EPOCH_FROM_S &&
        epoch_s < EPOCH_UNTIL_S) {
        *out_utc_ns = llround(epoch_s * 1e6) * NS_PER_US;
        return 0;
    }
    if (!datetime_read(text, &time)) {
        error_set(err, ERR_INPUT, "'%.60s' is not a date, a time or a duration", text);
        return error_hint(err,
                          "write 2031-04-05, '2031-04-05 06:00', 2031-04-05T08:00+02:00, epoch "
                          "seconds, or 24h for that long ago");
    }
    if (shown_time(text, &time, options->date_order, &shown_ns, err) < 0)
        return -1;
    if (use != MOMENT_FROM && is_date_alone(text, shown_ns))
        shown_ns += 24 * NS_PER_H;
    *out_utc_ns = shown_ns - time.offset_s * NS_PER_S;
    *assumed_utc |= !time.zoned && !options->timezone;
    if (time.zoned || !options->timezone)
        return 0;
    AUTO(drop_zone) struct zone *zone = NULL;
    if (zone_open(options->timezone, &zone, err) < 0)
        return -1;
    return zone_to_utc(zone, shown_ns, out_utc_ns, err) < 0 ? error_wrap(err, "'%s'", text) : 0;
}
