#include "table/zone.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "store/duck.h"
#include "table/datetime.h"

#define DAY_S 86400
#define STEP_S 900 /* clocks change on a quarter of an hour */

struct zone {
    char *name; /* NULL for a fixed offset */
    int64_t fixed_s;
    struct duck duck;
    struct known_offset {
        bool filled;
        int64_t step, offset_s;
    } cache[16381];
};

static int find_name(struct zone *zone, const char *name, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result names = {0};
    AUTO(drop_strlist) struct strlist known = {0};
    if (duck_open_scratch(&zone->duck, err) < 0 ||
        duck_query(&zone->duck, "SELECT name FROM pg_timezone_names() WHERE name LIKE '%/%'", NULL,
                   &names, err) < 0)
        return -1;
    for (size_t row = 0; row < duckdb_row_count(&names); row++) {
        strlist_adopt(&known, duck_text(&names, 0, row));
        if (strcasecmp(known.items[row], name) == 0) {
            zone->name = xstrdup(known.items[row]);
            return 0;
        }
    }
    error_unknown(err, "time zone", name, &known);
    return strchr(name, '/') && !strstr(err->hint, "...")
               ? -1
               : error_hint(err, "give --timezone a name such as Europe/Berlin, or +02:00");
}

int zone_open(const char *name, struct zone **out, struct error *err)
{
    struct zone *zone = *out = xcalloc(1, sizeof *zone);
    const char *rest = name;
    if (strcasecmp(name, "UTC") == 0 || (datetime_read_offset(&rest, &zone->fixed_s) && !*rest))
        return 0;
    return find_name(zone, name, err);
}

void drop_zone(struct zone **zone)
{
    if (!*zone)
        return;
    drop_duck(&(*zone)->duck);
    free((*zone)->name);
    free(TAKE(*zone));
}

static int offset_at(struct zone *zone, int64_t utc_s, int64_t *offset_s, struct error *err)
{
    int64_t step = utc_s / STEP_S;
    struct known_offset *known = &zone->cache[(uint64_t)step % COUNT_OF(zone->cache)];
    if (!known->filled || known->step != step) {
        AUTO(duckdb_destroy_result) duckdb_result local = {0};
        AUTO(drop_memory) char *sql =
            xformat("SELECT epoch(timezone($1, to_timestamp(%" PRId64 ")))::BIGINT", step * STEP_S);
        if (duck_query(&zone->duck, sql, zone->name, &local, err) < 0)
            return -1;
        *known =
            (struct known_offset){true, step, duckdb_value_int64(&local, 0, 0) - step * STEP_S};
    }
    *offset_s = known->offset_s;
    return 0;
}

int zone_moments(struct zone *zone, int64_t local_ns, int64_t *earlier_utc_ns,
                 int64_t *later_utc_ns, struct error *err)
{
    int64_t local_s = local_ns / NS_PER_S;
    int64_t midnight_s = local_s - local_s % DAY_S;
    int64_t before_s = zone->fixed_s, after_s = zone->fixed_s;
    if (zone->name && (offset_at(zone, midnight_s - DAY_S, &before_s, err) < 0 ||
                       offset_at(zone, midnight_s + 2 * DAY_S, &after_s, err) < 0))
        return -1;
    *earlier_utc_ns = *later_utc_ns = local_ns - before_s * NS_PER_S;
    if (before_s == after_s)
        return 0;
    int64_t if_before_s, if_after_s;
    if (offset_at(zone, local_s - before_s, &if_before_s, err) < 0 ||
        offset_at(zone, local_s - after_s, &if_after_s, err) < 0)
        return -1;
    if (if_after_s == after_s)
        *later_utc_ns = local_ns - after_s * NS_PER_S;
    if (if_before_s != before_s)
        *earlier_utc_ns = *later_utc_ns;
    if (if_before_s == before_s || if_after_s == after_s)
        return 0;
    error_set(err, ERR_INPUT, "never came in %s, where the clocks changed", zone->name);
    return error_hint(err, "check the zone; a clock that keeps one offset all year needs that as "
                           "--timezone, such as +01:00");
}

int zone_to_utc(struct zone *zone, int64_t local_ns, int64_t *utc_ns, struct error *err)
{
    int64_t later_utc_ns = 0;
    if (zone_moments(zone, local_ns, utc_ns, &later_utc_ns, err) < 0)
        return -1;
    if (*utc_ns == later_utc_ns)
        return 0;
    error_set(err, ERR_INPUT, "came twice in %s, where the clocks changed", zone->name);
    return error_hint(err, "write its offset after it, such as +01:00");
}
