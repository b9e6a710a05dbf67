#include "sweep/advice_curve.h"

#include <math.h>
#include <string.h>

#include "analysis/stats.h"
#include "base/hostlist.h"
#include "base/text.h"

/* The rows of one target at one setting. */
struct repeats {
    struct readout_row *rows;
    size_t count;
};

void drop_curve(struct curve *curve)
{
    for (size_t i = 0; i < curve->count; i++)
        json_decref(curve->items[i].setting);
    free(curve->items);
    free(curve->gpu);
    free(curve->nodes);
    drop_strlist(&curve->warnings);
}

void drop_curves(struct curves *curves)
{
    for (size_t i = 0; i < curves->count; i++)
        drop_curve(&curves->items[i]);
    free(curves->items);
}

static int compare_targets(const struct readout_row *a, const struct readout_row *b)
{
    int order = str_compare_natural(a->target, b->target);
    return order ? order : str_compare_natural(a->uuid, b->uuid);
}

static int compare_rows(const void *left, const void *right, void *axes)
{
    const struct readout_row *a = left;
    const struct readout_row *b = right;
    int order = compare_targets(a, b);
    return order ? order : setting_compare(axes, NULL, a->setting, b->setting);
}

static bool is_positive(double value)
{
    return isfinite(value) && value > 0;
}

static double power_of(const struct readout_row *row)
{
    return row->power_w;
}

static double perf_of(const struct readout_row *row)
{
    return row->perf;
}

static double *values_of(const struct repeats *repeats, double (*of)(const struct readout_row *))
{
    double *values = xcalloc(repeats->count, sizeof *values);
    for (size_t i = 0; i < repeats->count; i++)
        values[i] = of(&repeats->rows[i]);
    return values;
}

/* The usual standard deviation of the target's repeats, as a fraction; NaN if few have any. */
static double usual_scatter(const struct repeats *settings, size_t count,
                            double (*of)(const struct readout_row *))
{
    AUTO(drop_memory) double *scatters = xcalloc(count, sizeof *scatters);
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        AUTO(drop_memory) double *values = values_of(&settings[i], of);
        size_t runs = settings[i].count;
        double scatter = stats_deviation(values, runs) / stats_mean(values, runs);
        if (!isnan(scatter))
            scatters[known++] = scatter;
    }
    return known < 3 ? NAN : stats_median(scatters, known);
}

/* Removes a repeat that is far from all others, which agree. Gives how far, in percent, or NaN. */
static double remove_stray(struct repeats *repeats, double (*of)(const struct readout_row *),
                           double scatter)
{
    size_t count = repeats->count;
    if (count < 3 || isnan(scatter))
        return NAN;
    AUTO(drop_memory) double *values = values_of(repeats, of);
    double median = stats_median(values, count);
    double below = values[1] - values[0];
    double above = values[count - 1] - values[count - 2];
    double gap = fmax(below, above);
    double rest = values[count - 1] - values[0] - gap;
    if (!(gap > fmax(0.05, 8 * scatter) * median && gap > 4 * rest))
        return NAN;
    double stray = values[below > above ? 0 : count - 1];
    for (size_t i = 0; i < count; i++)
        if (of(&repeats->rows[i]) == stray)
            repeats->rows[i] = repeats->rows[count - 1];
    repeats->count--;
    return 100 * (stray / median - 1);
}

static void remove_strays(struct curve *curve, struct repeats *settings, size_t count,
                          double (*of)(const struct readout_row *), const char *quantity)
{
    double scatter = usual_scatter(settings, count, of);
    for (size_t i = 0; i < count; i++) {
        double off_pct = remove_stray(&settings[i], of, scatter);
        if (isnan(off_pct))
            continue;
        AUTO(drop_json) json_t *setting = setting_tidy(settings[i].rows[0].setting);
        AUTO(drop_memory) char *words = setting_words(setting);
        strlist_adopt(&curve->warnings,
                      xformat("one run at %s is left out as a glitch: its %s is %+.1f %% off the "
                              "other repeats",
                              words, quantity, off_pct));
    }
}

static struct curve_point pool(const struct repeats *repeats)
{
    AUTO(drop_memory) double *perf = values_of(repeats, perf_of);
    AUTO(drop_memory) double *power_w = values_of(repeats, power_of);
    struct curve_point point = {
        .setting = setting_tidy(repeats->rows[0].setting),
        .repeats = repeats->count,
        .freedom = repeats->count - 1,
        .perf = stats_mean(perf, repeats->count),
        .power_w = stats_mean(power_w, repeats->count),
        .glitch = {GLITCH_NONE, NAN},
    };
    double share = point.freedom ? 1 / ((double)point.freedom * (double)point.repeats) : NAN;
    double clock_sum_mhz = 0;
    size_t clocks = 0;
    for (size_t i = 0; i < repeats->count; i++) {
        double of_perf = perf[i] - point.perf;
        double of_power = power_w[i] - point.power_w;
        point.perf_variance += share * of_perf * of_perf;
        point.power_variance += share * of_power * of_power;
        point.covariance += share * of_perf * of_power;
        if (is_positive(repeats->rows[i].achieved_mhz)) {
            clock_sum_mhz += repeats->rows[i].achieved_mhz;
            clocks++;
        }
    }
    point.achieved_mhz = clocks ? clock_sum_mhz / (double)clocks : NAN;
    return point;
}

/* A target is "n017", "n017/gpu2" or "n017+n018", but a user's table may call it anything. */
static void locate(struct curve *curve)
{
    const char *target = curve->target;
    curve->gpu = xstrdup(curve->uuid);
    if (!target || str_equal(target, curve->uuid))
        return;
    if (str_starts(target, "GPU-")) {
        curve->gpu = curve->gpu ? curve->gpu : xstrdup(target);
        return;
    }
    const char *part = strstr(target, "/gpu");
    if (!curve->gpu && part && part[4] && strspn(part + 4, "0123456789") == strlen(part + 4))
        curve->gpu = xstrdup(part + 4);
    AUTO(drop_memory) char *names = xstrndup(target, strcspn(target, "/"));
    AUTO(drop_strlist) struct strlist nodes = {0};
    strlist_split(&nodes, names, "+");
    struct error ignored;
    for (size_t i = 0; i < nodes.count; i++)
        if (host_name_check(nodes.items[i], &ignored) < 0)
            return;
    curve->nodes = nodes.count ? hostlist_compress(&nodes) : NULL;
}

/* `rows` are sorted, and all of one target. */
static struct curve curve_of(const struct setting_axes *axes, struct readout_row *rows,
                             size_t count)
{
    struct curve curve = {
        .axes = axes,
        .target = rows[0].target ? rows[0].target : rows[0].uuid,
        .uuid = rows[0].uuid,
    };
    locate(&curve);
    curve.gpu_clocked = curve.gpu || setting_axes_have(axes, KNOB_GPU_CLOCK) ||
                        setting_axes_have(axes, KNOB_GPU_POWER_CAP);
    AUTO(drop_memory) struct repeats *settings = xcalloc(count, sizeof *settings);
    size_t setting_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || setting_compare(axes, NULL, rows[i - 1].setting, rows[i].setting) != 0)
            settings[setting_count++].rows = &rows[i];
        settings[setting_count - 1].count++;
    }
    remove_strays(&curve, settings, setting_count, power_of, "power");
    remove_strays(&curve, settings, setting_count, perf_of, "performance");
    for (size_t i = 0; i < setting_count; i++)
        *APPEND(curve.items, curve.count) = pool(&settings[i]);
    return curve;
}

static void note_lost_targets(const struct readout *readout, const struct readout_row *kept,
                              size_t count, struct strlist *notes)
{
    AUTO(drop_strlist) struct strlist found = {0};
    AUTO(drop_strlist) struct strlist lost = {0};
    for (size_t i = 0; i < count; i++)
        if (kept[i].target)
            strlist_add(&found, kept[i].target);
    strlist_sort_unique(&found);
    for (size_t i = 0; i < readout->count; i++) {
        const char *target = readout->items[i].target;
        if (target && !strlist_sorted_has(&found, target))
            strlist_add(&lost, target);
    }
    strlist_sort_unique(&lost);
    AUTO(drop_memory) char *names = strlist_join(&lost, ", ");
    if (lost.count)
        strlist_adopt(notes, xformat("nothing is known of %s: no measurement is complete", names));
}

int curves_pool(const struct readout *readout, const struct setting_axes *axes, struct curves *out,
                struct strlist *notes, struct error *err)
{
    bool any_perf = false;
    for (size_t i = 0; i < readout->count; i++)
        any_perf |= is_positive(readout->items[i].power_w) && is_positive(readout->items[i].perf);
    AUTO(drop_memory) struct readout_row *rows = xcalloc(readout->count, sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; i < readout->count; i++) {
        struct readout_row row = readout->items[i];
        row.perf = is_positive(row.perf) ? row.perf : NAN;
        if (is_positive(row.power_w) && (!any_perf || !isnan(row.perf)))
            rows[count++] = row;
    }
    if (readout->count == 0) {
        error_set(err, ERR_INPUT, "there are no measurements to compare");
        return error_hint(err, "each setting needs its power and its performance");
    }
    if (count == 0) {
        error_set(err, ERR_INPUT, "no measurement has a power above 0 W");
        return error_hint(err, "a sweet spot needs power readings; `rackdyno doctor` lists meters");
    }
    if (count < readout->count) {
        strlist_adopt(notes, xformat("left out %zu of %zu measurements, whose power or performance "
                                     "is missing or not above 0",
                                     readout->count - count, readout->count));
        note_lost_targets(readout, rows, count, notes);
    }
    qsort_r(rows, count, sizeof *rows, compare_rows, (void *)axes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_targets(&rows[first], &rows[end]) == 0)
            end++;
        *APPEND(out->items, out->count) = curve_of(axes, rows + first, end - first);
    }
    return 0;
}

const struct curve_point *curve_find(const struct curve *curve, const json_t *setting)
{
    for (size_t low = 0, high = curve->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = setting_compare(curve->axes, NULL, setting, curve->items[middle].setting);
        if (order == 0)
            return &curve->items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

const struct knob *curve_clock(const struct curve *curve)
{
    return &knobs[curve->gpu_clocked ? KNOB_GPU_CLOCK : KNOB_CPU_CLOCK];
}

bool point_is_sound(const struct curve_point *point)
{
    return !isnan(point->perf) && point->glitch.kind == GLITCH_NONE;
}

double point_ci95(const struct curve_point *point, double variance)
{
    return stats_t_quantile(0.025, point->freedom) * sqrt(variance);
}
