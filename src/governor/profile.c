#include "governor/profile.h"

#include <math.h>

#include "analysis/stats.h"
#include "base/fields.h"
#include "base/file.h"

#define PROFILE_LIMIT_BYTES (4 * MIB)
#define POINTS_MOST 4096
/* Wide enough for any card, and narrow enough to catch GHz, kHz and mW. */
#define CLOCK_LEAST_MHZ 10
#define CLOCK_MOST_MHZ 1e4
#define POWER_MOST_W 1e4

static const char *const phase_names[] = {"idle", "decode", "prefill", NULL};

static const struct figure {
    const char *key;
    size_t offset;
    double least, most;
} figures[] = {
    {"locked_mhz", offsetof(struct profile_point, locked_mhz), CLOCK_LEAST_MHZ, CLOCK_MOST_MHZ},
    {"power_limit_w", offsetof(struct profile_point, power_limit_w), 1, POWER_MOST_W},
    {"concurrency", offsetof(struct profile_point, concurrency), 0, 1e6},
    {"prompt_tokens", offsetof(struct profile_point, prompt_tokens), 0, 1e8},
    {"tokens_per_s", offsetof(struct profile_point, tokens_per_s), 0, 1e9},
    {"power_w", offsetof(struct profile_point, power_w), 1, POWER_MOST_W},
    {"clock_mhz", offsetof(struct profile_point, clock_mhz), CLOCK_LEAST_MHZ, CLOCK_MOST_MHZ},
    {"util_pct", offsetof(struct profile_point, util_pct), 0, 100},
    {"memory_util_pct", offsetof(struct profile_point, memory_util_pct), 0, 100},
};

void drop_profile(struct profile *profile)
{
    free(profile->card);
    free(profile->model);
    free(profile->clocks_mhz);
    free(profile->points);
    *profile = (struct profile){0};
}

static double read_within(struct fields *fields, const char *key, double least, double most)
{
    double value = NAN;
    field_number(fields, key, &value);
    if (value < least || value > most)
        field_fail(fields, key, "check the unit, and write null for what is unknown",
                   "must be from %.0f to %.0f, not %g", least, most, value);
    return value;
}

static void read_point(struct fields *fields, struct profile_point *point)
{
    int phase = field_choice(fields, "phase", phase_names, -1);
    if (phase < 0)
        field_fail(fields, "phase", "give idle, decode or prefill", "is missing");
    else
        point->phase = (enum phase)phase;
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        *(double *)((char *)point + figures[i].offset) =
            read_within(fields, figures[i].key, figures[i].least, figures[i].most);
    if (point->phase != PHASE_IDLE && point->tokens_per_s == 0)
        field_fail(fields, "tokens_per_s", "write null for what is unknown",
                   "cannot be 0 under load");
}

static void read_clocks(struct fields *fields, struct profile *profile)
{
    size_t count = field_array(fields, "clocks_mhz");
    const json_t *clocks = field_any(fields, "clocks_mhz");
    if (count == 0)
        field_fail(fields, "clocks_mhz", "`rackdyno knob list --format json` has them as steps",
                   "must list the clocks that the card offers");
    profile->clocks_mhz = xcalloc(count + 1, sizeof(double));
    for (size_t i = 0; i < count; i++) {
        double clock_mhz = json_number_value(json_array_get(clocks, i));
        if (clock_mhz < CLOCK_LEAST_MHZ || clock_mhz > CLOCK_MOST_MHZ)
            field_fail(fields, "clocks_mhz", "write it as 1410, without quotes",
                       "item %zu is not a clock in MHz", i);
        profile->clocks_mhz[i] = clock_mhz;
    }
    stats_sort(profile->clocks_mhz, count);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || profile->clocks_mhz[i] > profile->clocks_mhz[profile->clock_count - 1])
            profile->clocks_mhz[profile->clock_count++] = profile->clocks_mhz[i];
}

static int read_profile(json_t *document, struct profile *profile, struct error *err)
{
    struct fields fields = fields_begin(document, "");
    const char *card = NULL;
    const char *model = NULL;
    int64_t version = FORMAT_VERSION;
    int64_t gpu_count = 1;
    field_integer(&fields, "format_version", 1, FORMAT_VERSION, &version);
    field_text(&fields, "card", &card);
    field_text(&fields, "model", &model);
    field_integer(&fields, "gpu_count", 1, 1024, &gpu_count);
    if (!card)
        field_fail(&fields, "card", "`rackdyno govern characterise` writes a profile",
                   "is missing");
    profile->card = xstrdup(card);
    profile->model = xstrdup(model);
    profile->gpu_count = (size_t)gpu_count;
    profile->power_limit_w = read_within(&fields, "power_limit_w", 1, POWER_MOST_W);
    read_clocks(&fields, profile);

    size_t count = field_array(&fields, "points");
    if (count == 0 || count > POINTS_MOST)
        field_fail(&fields, "points", NULL, "must hold from 1 to %d measurements", POINTS_MOST);
    for (size_t i = 0; i < count && !fields.failed; i++) {
        struct fields item = fields_enter_item(&fields, "points", i);
        read_point(&item, APPEND(profile->points, profile->point_count));
        fields_leave(&fields, &item);
    }
    return fields_end(&fields, err);
}

int profile_load(const char *path, struct profile *out, struct error *err)
{
    AUTO(drop_json) json_t *document = NULL;
    if (json_load_document(path, PROFILE_LIMIT_BYTES, &document, err) < 0) {
        if (err->kind == ERR_UNAVAILABLE)
            err->kind = ERR_INPUT;
        return -1;
    }
    if (read_profile(document, out, err) == 0)
        return 0;
    drop_profile(out);
    return error_wrap(err, "profile '%s'", path);
}

json_t *profile_json(const struct profile *profile)
{
    json_t *document = json_document();
    json_put_text(document, "card", profile->card);
    json_put_text(document, "model", profile->model);
    json_put_integer(document, "gpu_count", (int64_t)profile->gpu_count);
    json_put_number(document, "power_limit_w", profile->power_limit_w);
    json_t *clocks = json_put_array(document, "clocks_mhz");
    for (size_t i = 0; i < profile->clock_count; i++)
        json_array_append_new(clocks, json_measured(profile->clocks_mhz[i]));
    json_t *points = json_put_array(document, "points");
    for (size_t i = 0; i < profile->point_count; i++) {
        const struct profile_point *point = &profile->points[i];
        json_t *item = json_append_object(points);
        json_put_text(item, "phase", phase_names[point->phase]);
        for (size_t f = 0; f < COUNT_OF(figures); f++)
            json_put_number(item, figures[f].key,
                            *(const double *)((const char *)point + figures[f].offset));
    }
    return document;
}

int profile_save(const struct profile *profile, const char *path, struct error *err)
{
    AUTO(drop_json) json_t *document = profile_json(profile);
    return json_save(path, document, err);
}

static bool same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static bool comparable(const struct profile *profile, const struct profile_point *point,
                       enum phase phase, double locked_mhz)
{
    return point->phase == phase && same(point->locked_mhz, locked_mhz) &&
           point->tokens_per_s > 0 && !(fabs(point->power_limit_w - profile->power_limit_w) > 0.5);
}

/* Of the heaviest load that was also measured with no lock. False if there is none. */
static bool find_trait(const struct profile *profile, enum phase phase, double locked_mhz,
                       double *speed, double *power_w)
{
    const struct profile_point *end = profile->points + profile->point_count;
    const struct profile_point *best = NULL;
    for (const struct profile_point *point = profile->points; point < end; point++) {
        if (!comparable(profile, point, phase, locked_mhz) || isnan(point->power_w) ||
            (best && !(point->concurrency > best->concurrency)))
            continue;
        for (const struct profile_point *base = profile->points; base < end; base++) {
            if (!comparable(profile, base, phase, NAN) ||
                !same(base->concurrency, point->concurrency) ||
                !same(base->prompt_tokens, point->prompt_tokens))
                continue;
            best = point;
            *speed = point->tokens_per_s / base->tokens_per_s;
            *power_w = point->power_w;
            break;
        }
    }
    return best != NULL;
}

struct clock_trait *profile_traits(const struct profile *profile, size_t *count)
{
    struct clock_trait *traits = NULL;
    *count = 0;
    for (double last_mhz = 0;;) {
        struct clock_trait trait = {.clock_mhz = INFINITY};
        for (size_t i = 0; i < profile->point_count; i++)
            if (profile->points[i].locked_mhz > last_mhz)
                trait.clock_mhz = fmin(trait.clock_mhz, profile->points[i].locked_mhz);
        if (isinf(trait.clock_mhz))
            return traits;
        last_mhz = trait.clock_mhz;
        if (find_trait(profile, PHASE_DECODE, last_mhz, &trait.decode_speed,
                       &trait.decode_power_w) &&
            find_trait(profile, PHASE_PREFILL, last_mhz, &trait.prefill_speed,
                       &trait.prefill_power_w))
            *APPEND(traits, *count) = trait;
    }
}
