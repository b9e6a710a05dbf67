#include "table/unit.h"

#include <string.h>

#include "base/strlist.h"
#include "base/text.h"

enum family { POWER, ENERGY, FREQUENCY, TIME, DATA, DATA_RATE, FLOP_RATE, TEMPERATURE, SHARE };

struct base {
    const char *name;
    double factor, offset; /* to the family's first unit */
    enum family family;
    bool prefixed;   /* it takes k, M, G... */
    bool exact_case; /* B is a byte, and b a bit */
};

static const struct base bases[] = {
    {"W", 1, 0, POWER, true, false},
    {"watt", 1, 0, POWER, false, false},
    {"watts", 1, 0, POWER, false, false},
    {"J", 1, 0, ENERGY, true, false},
    {"Wh", 3600, 0, ENERGY, true, false},
    {"Hz", 1, 0, FREQUENCY, true, false},
    {"s", 1, 0, TIME, false, false},
    {"sec", 1, 0, TIME, false, false},
    {"seconds", 1, 0, TIME, false, false},
    {"ms", 1e-3, 0, TIME, false, false},
    {"us", 1e-6, 0, TIME, false, false},
    {"\u00b5s", 1e-6, 0, TIME, false, false},
    {"\u03bcs", 1e-6, 0, TIME, false, false},
    {"ns", 1e-9, 0, TIME, false, false},
    {"h", 3600, 0, TIME, false, false},
    {"min", 60, 0, TIME, false, false},
    {"B", 1, 0, DATA, true, true},
    {"B/s", 1, 0, DATA_RATE, true, true},
    {"b/s", 0.125, 0, DATA_RATE, true, true},
    {"bps", 0.125, 0, DATA_RATE, true, true},
    {"bit/s", 0.125, 0, DATA_RATE, true, false},
    {"FLOP/s", 1, 0, FLOP_RATE, true, false},
    {"FLOPS", 1, 0, FLOP_RATE, true, false},
    {"°C", 1, 0, TEMPERATURE, false, false},
    {"C", 1, 0, TEMPERATURE, false, false},
    {"degC", 1, 0, TEMPERATURE, false, false},
    {"°F", 5.0 / 9, -160.0 / 9, TEMPERATURE, false, false},
    {"F", 5.0 / 9, -160.0 / 9, TEMPERATURE, false, false},
    {"K", 1, -273.15, TEMPERATURE, false, true},
    {"%", 1, 0, SHARE, false, false},
};

/* 0 if the first `length` bytes are no prefix of this base. */
static double prefix_factor(const char *unit, size_t length, const struct base *base)
{
    static const struct {
        const char *name;
        double factor;
    } prefixes[] = {{"k", 1e3},  {"K", 1e3},       {"M", 1e6},     {"G", 1e9},     {"T", 1e12},
                    {"P", 1e15}, {"Ki", 0x1p10},   {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40},
                    {"u", 1e-6}, {"\u00b5", 1e-6}, {"m", 1e-3}};
    if (length == 0 || !base->prefixed)
        return length == 0;
    /* Nobody means millihertz, so "mhz" is safe. "mw" and "gb/s" are not. */
    bool any_case = base->family == FREQUENCY || base->family == FLOP_RATE;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strlen(prefixes[i].name) == length &&
            (any_case ? strncasecmp : strncmp)(unit, prefixes[i].name, length) == 0)
            return prefixes[i].factor < 1 && base->exact_case ? 0 : prefixes[i].factor;
    return 0;
}

static bool look_up(const char *unit, struct base *out)
{
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        if (strlen(unit) < strlen(bases[i].name))
            continue;
        size_t prefix = strlen(unit) - strlen(bases[i].name);
        if ((bases[i].exact_case ? strcmp : strcasecmp)(unit + prefix, bases[i].name) != 0)
            continue;
        *out = bases[i];
        out->factor *= prefix_factor(unit, prefix, &bases[i]);
        if (out->factor > 0)
            return true;
    }
    return false;
}

bool unit_is_known(const char *unit)
{
    struct base found;
    return look_up(unit, &found);
}

bool unit_convert(double *value, const char *from, const char *to)
{
    struct base source, goal;
    if (strcmp(from, to) == 0)
        return true;
    if (!look_up(from, &source) || !look_up(to, &goal) || source.family != goal.family)
        return false;
    if (source.factor != goal.factor || source.offset != goal.offset)
        *value = (*value * source.factor + source.offset - goal.offset) / goal.factor;
    return true;
}

bool unit_suggests_time(const char *name, const char *unit)
{
    static const char *const times[] = {"time",     "runtime", "walltime", "elapsed",
                                        "duration", "latency", "seconds",  "ms"};
    struct base found;
    if (unit)
        return look_up(unit, &found) && found.family == TIME;
    AUTO(drop_memory) char *key = cell_key(name);
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, key, "_");
    /* "time_per_step" is one, and "steps_per_ms" is not. */
    for (size_t i = 0; i < words.count && !str_equal(words.items[i], "per"); i++)
        for (size_t j = 0; j < COUNT_OF(times); j++)
            if (str_equal(words.items[i], times[j]))
                return true;
    return false;
}

/* Not "_s" or "_h", which also end rates such as "gb_s". */
static void split_suffix(char *name, char unit[UNIT_SIZE])
{
    static const char *const suffixes[] = {"ms",  "us", "ns", "W",  "kW", "mW",  "MHz", "GHz",
                                           "kHz", "J",  "kJ", "mJ", "uJ", "kWh", "Wh",  "C"};
    char *word = name + strlen(name);
    while (word > name && !strchr("_ ", word[-1]))
        word--;
    if (word - name < 2 || (word - name >= 4 && strncasecmp(word - 4, "per", 3) == 0))
        return;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (strcasecmp(word, suffixes[i]) == 0) {
            bool mega = word[0] == 'M' && strchr("WJ", word[1]);
            snprintf(unit, UNIT_SIZE, "%s", mega ? word : suffixes[i]);
            word[-1] = '\0';
            return;
        }
    }
}

char *unit_split_header(const char *header, char unit[UNIT_SIZE], char remark[UNIT_SIZE])
{
    char *name = xstrndup(header, strlen(header));
    unit[0] = remark[0] = '\0';
    if (!cell_to_ascii(header, name, strlen(header) + 1))
        return name;
    char *open = strrchr(name, str_ends(name, "]") ? '[' : '(');
    if (!open || open == name || !(str_ends(name, "]") || str_ends(name, ")"))) {
        split_suffix(name, unit);
        return name;
    }
    name[strlen(name) - 1] = '\0';
    *open = '\0';
    const char *inside = str_trim(open + 1);
    bool is_unit = (unit_is_known(inside) || strchr(inside, '/')) && strlen(inside) < UNIT_SIZE;
    snprintf(is_unit ? unit : remark, UNIT_SIZE, "%s", inside);
    if (!is_unit)
        split_suffix(str_trim(name), unit);
    return name;
}
