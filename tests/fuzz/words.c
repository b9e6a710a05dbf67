/* What users type: host lists, quantities, times, addresses and the values of a sweep. */
#include "fuzz.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/http_url.h"
#include "base/quantity.h"
#include "device/cmdline.h"
#include "device/topology.h"
#include "plan/cron.h"
#include "site/prometheus_query.h"
#include "site/snmp_config.h"
#include "sweep/axes.h"
#include "table/datetime.h"
#include "table/local_moment.h"
#include "table/unit.h"

#define NOW_UTC_NS (INT64_C(1933135628) * NS_PER_S)

static void fuzz_hostlist(struct input input)
{
    struct error err = {0};
    /* The limit counts names that are there already. Near it, a wide range costs little. */
    enum { ROOM = 500, TAKEN = HOSTLIST_LIMIT - ROOM };
    static char *places[HOSTLIST_LIMIT + 2];
    struct strlist nearly_full = {places, TAKEN, COUNT_OF(places)};
    bool read = works(hostlist_expand(input.text, &nearly_full, &err), &err);
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = TAKEN; i < nearly_full.count; i++)
        strlist_adopt(&names, places[i]);
    REQUIRE(names.count <= ROOM);
    REQUIRE(hostlist_count(input.text) >= 0);
    if (!read)
        return;
    REQUIRE(hostlist_count(input.text) == (double)names.count);
    AUTO(drop_memory) char *list = hostlist_compress(&names);
    AUTO(drop_strlist) struct strlist back = {0};
    REQUIRE(hostlist_expand(list, &back, &err) == 0);
    strlist_sort_unique(&names);
    REQUIRE(back.count == names.count);
    for (size_t i = 0; i < back.count; i++)
        REQUIRE(strlist_sorted_has(&names, back.items[i]) &&
                !strpbrk(back.items[i], "/ $`'\"\\;[]"));
}

static void fuzz_quantity(struct input input)
{
    struct error err = {0};
    double number;
    int64_t whole;
    if (works(parse_number(input.text, &number, &err), &err))
        REQUIRE(isfinite(number) && format_number(number).text[0]);
    if (works(parse_integer(input.text, &whole, &err), &err))
        REQUIRE(parse_number(input.text, &number, &err) == 0 && number == (double)whole);
    if (works(parse_size_bytes(input.text, &whole, &err), &err))
        REQUIRE(whole >= 0);
    if (works(parse_duration_ns(input.text, &whole, &err), &err)) {
        int64_t back_ns;
        REQUIRE(whole >= 0 && parse_duration_ns(format_duration(whole).text, &back_ns, &err) == 0);
        REQUIRE(llabs(back_ns - whole) <= whole / 100);
    }
    struct cell_number cell;
    if (cell_read_number(input.text, &cell))
        REQUIRE(isfinite(cell.with_point) || isfinite(cell.with_comma));
    char unit[UNIT_SIZE], remark[UNIT_SIZE];
    free(unit_split_header(input.text, unit, remark));
    number = 1;
    if (unit_convert(&number, unit, "W"))
        REQUIRE(isfinite(number) && number > 0);
}

static void fuzz_time(struct input input)
{
    struct error err = {0};
    int64_t utc_ns;
    int64_t back_ns;
    if (time_parse(input.text, &utc_ns)) {
        REQUIRE(time_parse(time_format(utc_ns).text, &back_ns));
        REQUIRE(back_ns == utc_ns - utc_ns % NS_PER_MS);
    }
    for (enum moment_use use = MOMENT_FROM; use <= MOMENT_UNTIL; use++) {
        bool assumed_utc = false;
        if (works(moment_parse(input.text, use, NOW_UTC_NS, &utc_ns, &err), &err))
            REQUIRE(time_parse(time_format(utc_ns).text, &back_ns));
        works(local_moment_parse(input.text, use, &(struct sheet_options){.timezone = "+05:30"},
                                 NOW_UTC_NS, &utc_ns, &assumed_utc, &err),
              &err);
    }
    struct datetime written;
    if (datetime_read(input.text, &written))
        REQUIRE(!written.zoned || llabs(written.offset_s) < 86400);
}

static void fuzz_cron(struct input input)
{
    struct error err = {0};
    struct cron cron = {0};
    AUTO(drop_zone) struct zone *zone = NULL;
    int64_t next_utc_ns;
    if (!works(cron_parse(input.text, &cron, &err), &err))
        return;
    REQUIRE(zone_open("+05:30", &zone, &err) == 0);
    REQUIRE(cron_next(&cron, zone, NOW_UTC_NS, &next_utc_ns, &err) == 0);
    REQUIRE(next_utc_ns > NOW_UTC_NS);
}

/* The first line is a URL, and the rest a link that its server sent. */
static void fuzz_address(struct input input)
{
    struct error err = {0};
    AUTO(drop_memory) char *first = xstrndup(input.text, strcspn(input.text, "\n"));
    const char *link = input.text + strlen(first);
    AUTO(drop_http_url) struct http_url url = {0};
    AUTO(drop_memory) char *path = NULL;
    if (works(http_url_parse(first, &url, &err), &err)) {
        REQUIRE(url.path[0] == '/' && !strpbrk(url.origin, "@ \r\n") && !strpbrk(url.path, "\r\n"));
        if (works(http_url_follow(&url, link + (*link != '\0'), &path, &err), &err))
            REQUIRE(path[0] == '/' && !strpbrk(path, "\r\n"));
    }
    struct snmp_oid oid = {0}, back = {0};
    if (snmp_oid_parse(input.text, &oid))
        REQUIRE(snmp_oid_parse(snmp_oid_format(&oid).text, &back) && !snmp_oid_order(&oid, &back));
    struct prometheus_query query = {0};
    works(prometheus_query_prepare(input.text, NS_PER_MIN, &query, &err), &err);
    free(query.text);
}

static void fuzz_setting(struct input input)
{
    struct error err = {0};
    AUTO(drop_json) json_t *axes = json_array();
    AUTO(drop_json) json_t *standard = json_object();
    works(axes_add_knob(axes, input.text, &err), &err);
    works(axes_add_param(axes, input.text, standard, &err), &err);
    AUTO(drop_cpus) struct cpus cpus = {0};
    works(cpus_parse(input.text, &cpus, &err), &err);
    free(cmdline_masked(input.text));
}

const struct target word_targets[] = {
    {"hostlist", fuzz_hostlist},
    {"quantity", fuzz_quantity},
    {"time", fuzz_time},
    {"cron", fuzz_cron},
    {"address", fuzz_address},
    {"setting", fuzz_setting},
    {0},
};
