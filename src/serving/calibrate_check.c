#include <math.h>

#include "analysis/stats.h"
#include "serving/calibrate.h"
#include "serving/sim.h"

/* What the simulator gives for a point that its calibration never saw. */
struct prediction {
    const struct profile_point *point;
    double tokens_per_s, power_w; /* knowing only the point's lock and power limit */
    /* Under a limit that binds, power is easy to predict. This is at the point's own clock. */
    double power_at_clock_w;
};

/* A point's setting is its lock if it has one, else its power limit. */
static double setting_of(const struct profile_point *point, bool by_lock)
{
    if (point->phase == PHASE_IDLE || !calibrate_can_use(point) ||
        by_lock == isnan(point->locked_mhz))
        return NAN;
    return by_lock ? point->locked_mhz : point->power_limit_w;
}

/* Whether this is the first point at a setting that has others on both sides. */
static bool opens_interior_setting(const struct profile *profile, size_t place, bool by_lock)
{
    double setting = setting_of(&profile->points[place], by_lock);
    bool below = false, above = false;
    for (size_t i = 0; i < profile->point_count; i++) {
        double other = setting_of(&profile->points[i], by_lock);
        if (other == setting && i < place)
            return false;
        below |= other < setting;
        above |= other > setting;
    }
    return below && above;
}

/* Puts the point's load through the simulated server. */
static struct prediction predict(struct card card, const struct profile_point *point)
{
    struct step step = calibrate_step(&card, point);
    size_t streams = (size_t)calibrate_concurrency(point);
    bool decode = point->phase == PHASE_DECODE;
    /* A reply that grows from nothing has the point's context on average. */
    struct request request = {
        .prompt_tokens = decode ? 1 : (int32_t)fmin(calibrate_prompt_tokens(point), 1e5),
        .output_tokens = decode ? (int32_t)fmin(2 * step.context_tokens / step.streams, 1e5) : 1};
    struct sim_traffic traffic = {.count = decode ? streams : 64 + streams, .concurrency = streams};
    AUTO(drop_memory) struct request *requests = xcalloc(traffic.count, sizeof *requests);
    for (size_t i = 0; i < traffic.count; i++)
        requests[i] = request;
    traffic.requests = requests;
    card.kv_tokens = INFINITY;
    if (point->power_limit_w > 0)
        card.power_limit_w = point->power_limit_w;
    struct sim_setup setup = {.card = &card, .traffic = traffic, .locked_mhz = point->locked_mhz};
    struct sim_result result = sim_run(&setup);
    return (struct prediction){
        .point = point,
        .tokens_per_s = (decode ? result.output_tokens : result.prompt_tokens) / result.elapsed_s,
        .power_w = result.energy_j / result.elapsed_s / (double)card.gpu_count,
        .power_at_clock_w =
            point->clock_mhz > 0 ? card_step(&card, &step, point->clock_mhz).power_w : NAN};
}

static void add_row(json_t *rows, struct prediction prediction)
{
    const struct profile_point *point = prediction.point;
    double speed_pct = 100 * (prediction.tokens_per_s / point->tokens_per_s - 1);
    double power_pct = 100 * (prediction.power_w / point->power_w - 1);
    json_t *row = json_append_object(rows);
    json_put_text(row, "phase", point->phase == PHASE_DECODE ? "decode" : "prefill");
    json_put_number(row, "locked_mhz", point->locked_mhz);
    json_put_number(row, "power_limit_w", point->power_limit_w);
    json_put_number(row, "concurrency", point->concurrency);
    json_put_number(row, "measured_tokens_per_s", point->tokens_per_s);
    json_put_number(row, "measured_power_w", point->power_w);
    json_put_number(row, "throughput_error_pct", speed_pct);
    json_put_number(row, "power_error_pct", power_pct);
    json_put_number(row, "power_at_clock_error_pct",
                    100 * (prediction.power_at_clock_w / point->power_w - 1));
    json_put_bool(row, "far_off", fmax(fabs(speed_pct), fabs(power_pct)) > FAR_OFF_PCT);
}

static void put_median(json_t *answer, const json_t *rows, const char *key)
{
    AUTO(drop_memory) double *sizes = xcalloc(json_array_size(rows), sizeof(double));
    AUTO(drop_memory) char *median_key = xformat("median_%s", key);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        sizes[count] = fabs(json_get_number(json_array_get(rows, i), key));
        if (!isnan(sizes[count]))
            count++;
    }
    stats_sort(sizes, count);
    json_put_number(answer, median_key,
                    count ? (sizes[(count - 1) / 2] + sizes[count / 2]) / 2 : NAN);
}

int calibrate_check(const struct profile *profile, json_t *answer, struct error *err)
{
    size_t total = profile->point_count;
    AUTO(drop_memory) struct profile_point *kept = xcalloc(total + 1, sizeof *kept);
    json_t *rows = json_put_array(answer, "rows");
    for (size_t place = 0; place < total; place++) {
        bool by_lock = !isnan(profile->points[place].locked_mhz);
        if (!opens_interior_setting(profile, place, by_lock))
            continue;
        double setting = setting_of(&profile->points[place], by_lock);
        struct profile rest = *profile;
        rest.points = kept;
        rest.point_count = 0;
        for (size_t i = 0; i < total; i++)
            if (setting_of(&profile->points[i], by_lock) != setting)
                kept[rest.point_count++] = profile->points[i];
        struct card card;
        if (calibrate(&rest, &card, err) < 0)
            return error_wrap(err, "without %g %s", setting, by_lock ? "MHz" : "W");
        for (size_t i = place; i < total; i++)
            if (setting_of(&profile->points[i], by_lock) == setting)
                add_row(rows, predict(card, &profile->points[i]));
    }
    if (!json_array_size(rows)) {
        error_set(err, ERR_INPUT, "it has no locked clock or power limit between two others");
        return error_hint(err, "measure more clocks with `govern characterise`");
    }
    put_median(answer, rows, "throughput_error_pct");
    put_median(answer, rows, "power_error_pct");
    put_median(answer, rows, "power_at_clock_error_pct");
    return 0;
}
