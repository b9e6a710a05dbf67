#include "site/gauge_doubt.h"

#include <math.h>

#include "analysis/stats.h"
#include "base/quantity.h"
#include "base/text.h"
#include "table/cell.h"

/* A wrong prefix is a factor of 1000, and real channels of one site differ by some tens. */
#define ODD_FACTOR 200
#define LEAST_WALL_W 10
#define LEAST_DEVICE_W 1
#define MOST_DEVICE_W 5e3
#define MOST_SITE_W 5e8

enum { MOST_OF_A_KIND = 12 };

struct company {
    double median_w; /* of the channels that draw any power */
    bool device_only;
};

bool doubt_is_no_counter(const struct integral *integral)
{
    return integral->kind == READING_ENERGY_J && integral->resets >= 3 &&
           integral->resets * 3 > integral->rises;
}

static char *doubt_kind(const struct channel_integral *one, const struct company *company)
{
    (void)company;
    const struct integral *sum = &one->integral;
    if (doubt_is_no_counter(sum))
        return xformat("'%s' falls in %zu of %zu intervals, so its unit looks wrong: it is no "
                       "counter.",
                       one->channel, sum->resets, sum->intervals);
    if (sum->kind == READING_POWER_W && sum->rises >= 10 && !sum->falls)
        return xformat("'%s' rises and never falls, so its unit looks wrong: it may be a counter "
                       "of energy, not power.",
                       one->channel);
    return NULL;
}

static char *doubt_unit(const struct channel_integral *one, const struct company *company)
{
    double mean_w = integral_mean_w(&one->integral);
    bool counter = one->integral.kind == READING_ENERGY_J;
    if (!(mean_w > 0))
        return NULL;
    bool low = mean_w * ODD_FACTOR < company->median_w;
    bool odd = low || mean_w > ODD_FACTOR * company->median_w;
    low |= company->median_w < (company->device_only ? LEAST_DEVICE_W : LEAST_WALL_W) && !odd;
    if (!odd && !low && mean_w < (company->device_only ? MOST_DEVICE_W : MOST_SITE_W))
        return NULL;
    AUTO(drop_memory) char *beside = xformat(", beside a median of %s W for all channels",
                                             format_number(company->median_w).text);
    return xformat("The unit of '%s' looks wrong: it gives %s W%s. It may %s.", one->channel,
                   format_number(mean_w).text, odd ? beside : "",
                   !low      ? "be in a smaller unit"
                   : counter ? "count in a larger unit, such as kWh for Wh"
                             : "be in a larger unit, such as kW for W");
}

static char *doubt_step(const struct channel_integral *one, const struct company *company)
{
    (void)company;
    const struct integral *sum = &one->integral;
    if (!integral_is_coarse(sum))
        return NULL;
    if (sum->energy_j == 0)
        return xformat("The counter '%s' never moved: it is too coarse for this window, or stuck, "
                       "or its load is off.",
                       one->channel);
    return xformat("The counter '%s' is too coarse for this window: one step of %s Wh is %s %% of "
                   "its energy. Take a longer window, or read power.",
                   one->channel, format_number(sum->step_j / J_PER_WH).text,
                   format_number(100 * sum->step_j / sum->energy_j).text);
}

static char *doubt_leaps(const struct channel_integral *one, const struct company *company)
{
    (void)company;
    size_t leaps = one->integral.leaps;
    return leaps ? xformat("The counter '%s' made %zu leap%s that no load explains; that time was "
                           "left out.",
                           one->channel, leaps, plural(leaps))
                 : NULL;
}

/* `words` ends with NULL. Digits after a word do not matter. */
static bool says(const char *name, const char *const *words)
{
    AUTO(drop_memory) char *key = cell_key(name);
    AUTO(drop_strlist) struct strlist parts = {0};
    strlist_split(&parts, key, "_0123456789");
    while (*words && !strlist_has(&parts, *words))
        words++;
    return *words != NULL;
}

static bool says_total(const char *name)
{
    static const char *const words[] = {"total", "totalpower", "totalenergy",    "sum",   "overall",
                                        "all",   "gesamt",     "gesamtleistung", "summe", NULL};
    return says(name, words);
}

/* As "node power" beside "GPU power". */
static const char *named_whole(const struct strlist *names)
{
    static const char *const wholes[] = {"node", "system", "server", "wall",
                                         "psu",  "ipmi",   "bmc",    NULL};
    static const char *const parts[] = {"cpu", "gpu",     "dram", "memory",
                                        "pkg", "package", "rapl", NULL};
    const char *whole = NULL;
    bool has_part = false;
    for (size_t i = 0; i < names->count; i++) {
        if (says(names->items[i], parts))
            has_part = true;
        else if (says(names->items[i], wholes))
            whole = names->items[i];
    }
    return has_part ? whole : NULL;
}

const char *doubt_named_total(const struct strlist *names)
{
    const char *total = NULL;
    bool others = false;
    for (size_t i = 0; i < names->count; i++) {
        if (says_total(names->items[i]))
            total = names->items[i];
        else
            others = true;
    }
    return others ? total : NULL;
}

static void doubt_overlap(const struct channel_integral *channels, size_t count,
                          struct strlist *warnings)
{
    AUTO(drop_strlist) struct strlist names = {0};
    double all_j = 0;
    size_t largest = 0, drawing = 0;
    for (size_t i = 0; i < count; i++) {
        strlist_add(&names, channels[i].channel);
        all_j += channels[i].integral.energy_j;
        drawing += channels[i].integral.energy_j > 0;
        if (channels[i].integral.energy_j > channels[largest].integral.energy_j)
            largest = i;
    }
    const char *total = doubt_named_total(&names);
    if (!total)
        total = named_whole(&names);
    /* Two equal channels are the usual pair of feeds. */
    if (!total && drawing > 2 && fabs(2 * channels[largest].integral.energy_j / all_j - 1) < 0.005)
        total = channels[largest].channel;
    if (total)
        strlist_adopt(warnings, xformat("'%s' seems to be a total of other channels. If so, adding "
                                        "them counts energy twice: pick it or them.",
                                        total));
}

void doubt_channels(const struct channel_integral *channels, size_t count, bool device_only,
                    struct strlist *warnings)
{
    static char *(*const doubts[])(const struct channel_integral *, const struct company *) = {
        doubt_kind, doubt_unit, doubt_step, doubt_leaps};
    AUTO(drop_memory) double *means_w = xcalloc(count + 1, sizeof *means_w);
    size_t drawing = 0;
    for (size_t i = 0; i < count; i++)
        if (integral_mean_w(&channels[i].integral) > 0)
            means_w[drawing++] = integral_mean_w(&channels[i].integral);
    stats_sort(means_w, drawing);
    struct company company = {means_w[drawing / 2], device_only};
    doubt_overlap(channels, count, warnings);
    for (size_t doubt = 0; doubt < COUNT_OF(doubts); doubt++) {
        size_t found = 0;
        for (size_t i = 0; i < count; i++) {
            AUTO(drop_memory) char *sentence = doubts[doubt](&channels[i], &company);
            if (sentence && found++ < MOST_OF_A_KIND)
                strlist_add(warnings, sentence);
        }
        if (found > MOST_OF_A_KIND)
            strlist_adopt(warnings,
                          xformat("The like holds for %zu more channel%s.", found - MOST_OF_A_KIND,
                                  plural(found - MOST_OF_A_KIND)));
    }
}
