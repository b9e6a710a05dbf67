#include <math.h>
#include <string.h>

#include "base/text.h"
#include "site/rate_draft.h"

/* Lignite gives about 1200 g/kWh, and the worst surveyed data centres have a PUE near 3. */
#define HIGHEST_G_PER_KWH 2000.0
#define HIGHEST_PUE 5.0
#define G_PER_LB 453.59237

const char *const rate_kind_names[] = {"PUE", "price", "carbon intensity"};

struct word_factor {
    const char *word;
    double factor;
};

/* Ends with no word. A price in a main currency needs no entry. */
static const struct word_factor masses[] = {
    {"g", 1},          {"gram", 1}, {"grams", 1},   {"kg", 1e3},     {"lb", G_PER_LB},
    {"lbs", G_PER_LB}, {"t", 1e6},  {"tonne", 1e6}, {"tonnes", 1e6}, {0},
};
static const struct word_factor coins[] = {
    {"c", 0.01},     {"ct", 0.01},  {"cent", 0.01}, {"cents", 0.01}, {"¢", 0.01}, {"p", 0.01},
    {"pence", 0.01}, {"öre", 0.01}, {"øre", 0.01},  {"ore", 0.01},   {0},
};
static const struct word_factor energies[] = {
    {"kwh", 1}, {"mwh", 1e3}, {"gwh", 1e6}, {"wh", 1e-3}, {"mj", 1 / 3.6}, {"gj", 1e3 / 3.6}, {0},
};

static double factor_of(const char *word, const struct word_factor *known)
{
    while (known->word && !str_equal(known->word, word))
        known++;
    return known->factor;
}

double rate_unit_factor(const char *text, enum rate_kind kind)
{
    AUTO(drop_memory) char *key = cell_key(text);
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, key, "_");
    double amount = 0, kwh = 0;
    for (size_t i = 0; kind != RATE_PUE && i < words.count; i++) {
        char *word = words.items[i];
        char *gas = kind == RATE_CARBON ? strstr(word, "co") : NULL;
        if (gas && (gas[2] == '2' || gas[2] == '\0' || (unsigned char)gas[2] >= 0x80))
            *gas = '\0';
        amount = amount != 0 ? amount : factor_of(word, kind == RATE_CARBON ? masses : coins);
        /* Making words of a header can turn "kWh" into "K Wh". */
        AUTO(drop_memory) char *joined =
            xformat("%s%s", word, i + 1 < words.count ? words.items[i + 1] : "");
        kwh = kwh != 0 ? kwh : factor_of(joined, energies);
        kwh = kwh != 0 ? kwh : factor_of(word, energies);
    }
    if (amount == 0 && kwh == 0)
        return 0;
    if (kind == RATE_PRICE)
        return (amount != 0 ? amount : 1) / (kwh != 0 ? kwh : 1);
    if (amount == 0)
        return kwh == 1 ? 0 : NAN;
    return kwh != 0 ? amount / kwh : (amount == 1 ? 0 : NAN);
}

int rate_check_value(double value, enum rate_kind kind, struct error *err)
{
    if (kind == RATE_PUE && (value < 1 || value > HIGHEST_PUE)) {
        error_set(err, ERR_INPUT, "%g is no PUE", value);
        return error_hint(err, "a PUE is the facility's energy over the computers', from 1 to %g",
                          HIGHEST_PUE);
    }
    if (kind == RATE_CARBON && (value < 0 || value > HIGHEST_G_PER_KWH)) {
        error_set(err, ERR_INPUT, "no grid emits %g g/kWh", value);
        return error_hint(err, "give grams of CO2 for each kWh, from 0 to %g", HIGHEST_G_PER_KWH);
    }
    return 0;
}

bool rate_looks_like_kg(double highest)
{
    return highest > 0 && highest < HIGHEST_G_PER_KWH / 1e3;
}
