#include "sweep/readout_review.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/stats.h"
#include "base/quantity.h"
#include "base/text.h"

/* Repeats differ by a few per cent. Rows of one setting that differ by this factor are no repeats,
 * if it happens at a quarter of the settings or more. */
#define MIXED_RATIO 1.25
#define MIXED_SHARE 0.25
/* A column splits repeats if it moves them by this much, and by far more than chance (F ratio). */
#define SPLIT_EFFECT 0.02
#define SPLIT_EVIDENCE 10
/* No clock or cap makes work this much slower by going up. */
#define BACKWARDS_RATIO 0.85
/* The default setting reaches at least this share of the highest performance. */
#define DEFAULT_SHARE 0.9

static const char workload_words[] =
    "workload benchmark bench app application program kernel model network dataset input kind "
    "case test batch concurrency precision dtype optimizer size threads ranks nodes gpus";
static const char part_names[] = "gpu gpu_id gpu_index gpu_name device card machine server";
static const char repeat_words[] =
    "repeat repeats rep repetition run trial iteration round seed timestamp date";
/* With one of these, "kernel_time" names no workload. */
static const char outcome_words[] =
    "time ms us s w j mhz power energy temp temperature util utilization pct";

struct review {
    struct readout_columns *columns;
    const struct readout *readout;
    const struct readout_trail *trail;
    size_t *groups, group_count; /* for each row: its target and setting, numbered */
    size_t *lines, line_count;   /* likewise, without the knobs */
};

static void drop_review(struct review *review)
{
    free(review->groups);
    free(review->lines);
}

void drop_readout_trail(struct readout_trail *trail)
{
    free(trail->places);
    free(trail->blank);
    free(trail->labels);
}

static size_t number_of(json_t *numbers, const char *key)
{
    if (!json_object_get(numbers, key))
        json_put_integer(numbers, key, (int64_t)json_object_size(numbers));
    return (size_t)json_get_integer(numbers, key);
}

/* Numbers the rows by target and setting. Leaves out the knob, or with `params_only` every knob. */
static size_t *number_rows(const struct readout *readout, const struct knob *without,
                           bool params_only, size_t *count)
{
    AUTO(drop_json) json_t *numbers = json_object();
    size_t *result = xcalloc(readout->count, sizeof *result);
    for (size_t i = 0; i < readout->count; i++) {
        json_t *setting = json_copy(readout->items[i].setting);
        for (size_t k = 0; k < KNOB_COUNT; k++)
            if (params_only || &knobs[k] == without)
                json_object_del(setting, knobs[k].name);
        AUTO(drop_json) json_t *pair =
            json_pack("[oo]", json_text(readout->items[i].target), setting);
        AUTO(drop_memory) char *key = json_canonical(pair);
        result[i] = number_of(numbers, key);
    }
    *count = json_object_size(numbers);
    return result;
}

static uint64_t label_of(const struct review *review, size_t row, size_t column)
{
    return review->trail->labels[row * review->columns->sheet.column_count + column];
}

static bool column_varies(const struct review *review, size_t column)
{
    uint64_t first = 0;
    for (size_t i = 0; i < review->readout->count; i++) {
        uint64_t label = label_of(review, i, column);
        if (first && label && label != first)
            return true;
        first = first ? first : label;
    }
    return false;
}

/* Whether it takes two values within one target. */
static bool varies_in_target(const struct review *review, size_t column)
{
    AUTO(drop_json) json_t *firsts = json_object();
    for (size_t i = 0; i < review->readout->count; i++) {
        const char *target = review->readout->items[i].target;
        const char *key = target ? target : "";
        int64_t label = (int64_t)label_of(review, i, column);
        if (!json_get_integer(firsts, key))
            json_put_integer(firsts, key, label);
        if (label && label != json_get_integer(firsts, key))
            return true;
    }
    return false;
}

/* Replaces each value by its distance from the mean of its class, and gives the widest gap between
 * two of those means. */
static double take_means(double *values, const size_t *classes, size_t count, size_t class_count)
{
    AUTO(drop_memory) double *means = xcalloc(class_count, sizeof *means);
    AUTO(drop_memory) double *sizes = xcalloc(class_count, sizeof *sizes);
    for (size_t i = 0; i < count; i++)
        means[classes[i]] += (values[i] - means[classes[i]]) / ++sizes[classes[i]];
    for (size_t i = 0; i < count; i++)
        values[i] -= means[classes[i]];
    stats_sort(means, class_count);
    return means[class_count - 1] - means[0];
}

static double sum_of_squares(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

/* An analysis of variance: whether the column's values explain how rows of one setting differ. */
static bool splits_repeats(const struct review *review, size_t column, bool power)
{
    size_t count = review->readout->count;
    AUTO(drop_json) json_t *numbers = json_object();
    AUTO(drop_memory) size_t *classes = xcalloc(count, sizeof *classes);
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        char key[24];
        snprintf(key, sizeof key, "%" PRIx64, label_of(review, i, column));
        classes[i] = number_of(numbers, key);
        values[i] = log(power ? review->readout->items[i].power_w : review->readout->items[i].perf);
    }
    size_t class_count = json_object_size(numbers);
    double freedom = (double)count - (double)review->group_count - (double)(class_count - 1);
    if (class_count < 2 || freedom < 3)
        return false;
    take_means(values, review->groups, count, review->group_count);
    double before = sum_of_squares(values, count);
    double effect = take_means(values, classes, count, class_count);
    double after = sum_of_squares(values, count);
    return effect > SPLIT_EFFECT &&
           (before - after) / (double)(class_count - 1) > SPLIT_EVIDENCE * after / freedom;
}

bool header_names_workload(const char *header)
{
    return header_has_word(header, workload_words) && !header_has_word(header, outcome_words);
}

static bool names_a_part(const char *header)
{
    AUTO(drop_strlist) struct strlist names = {0};
    AUTO(drop_memory) char *key = cell_key(header);
    strlist_split(&names, part_names, " ");
    return strlist_has(&names, key);
}

static int check_other_columns(const struct review *review, struct error *err)
{
    struct sheet *sheet = &review->columns->sheet;
    AUTO(drop_strlist) struct strlist suspects = {0};
    AUTO(drop_strlist) struct strlist unread = {0};
    for (size_t i = 0; i < sheet->column_count; i++) {
        const char *header = sheet->columns[i].header;
        bool unused = review->columns->roles[i].use == USE_NONE || (int)i == review->columns->uuid;
        if (!unused || !varies_in_target(review, i))
            continue;
        bool telling = names_a_part(header) || (int)i == review->columns->uuid ||
                       header_names_workload(header);
        bool repeats =
            review->columns->request->as_repeats || header_has_word(header, repeat_words);
        if (!repeats &&
            (telling || splits_repeats(review, i, false) || splits_repeats(review, i, true)))
            strlist_add(&suspects, header);
        else if (!review->columns->ours)
            strlist_add(&unread, header[0] ? header : "one with no name");
    }
    AUTO(drop_memory) char *list = strlist_join(suspects.count ? &suspects : &unread, ", ");
    if (suspects.count == 0) {
        if (unread.count > 0)
            sheet_note(sheet, "these columns are not read: %s", list);
        return 0;
    }
    error_set(err, ERR_INPUT, "%s mixes workloads or devices: its rows differ in %.300s",
              sheet->path, list);
    return error_hint(err,
                      "keep one with --where '%.40s=VALUE'; or name the column with "
                      "--target-column if it holds devices, or --param-column if it is a setting "
                      "to choose; --as-repeats averages the rows",
                      suspects.items[0]);
}

/* For rows that no column tells apart. */
static int check_spread(const struct review *review, bool power, struct error *err)
{
    struct extremes {
        double low, high;
        size_t low_row, high_row, count;
    };
    AUTO(drop_memory) struct extremes *groups = xcalloc(review->group_count, sizeof *groups);
    for (size_t i = 0; i < review->readout->count; i++) {
        struct extremes *group = &groups[review->groups[i]];
        double value = power ? review->readout->items[i].power_w : review->readout->items[i].perf;
        if (group->count++ == 0)
            *group = (struct extremes){value, value, i, i, 1};
        if (value < group->low)
            *group = (struct extremes){value, group->high, i, group->high_row, group->count};
        if (value > group->high)
            *group = (struct extremes){group->low, value, group->low_row, i, group->count};
    }
    double repeated = 0, mixed = 0;
    const struct extremes *worst = groups;
    for (const struct extremes *group = groups; group < groups + review->group_count; group++) {
        repeated += group->count > 1;
        mixed += group->high > MIXED_RATIO * group->low;
        worst = group->high / group->low > worst->high / worst->low ? group : worst;
    }
    if (mixed == 0 || mixed < MIXED_SHARE * repeated)
        return 0;
    const struct sheet *sheet = &review->columns->sheet;
    error_set(err, ERR_INPUT,
              "%s seems to mix workloads: %ss %" PRId64 " and %" PRId64
              " have the same setting, but one has %s times the %s of the other",
              sheet->path, sheet->place_word, review->trail->places[worst->low_row],
              review->trail->places[worst->high_row], format_number(worst->high / worst->low).text,
              power ? "power" : "performance");
    return error_hint(err, "tell them apart with --where, --target-column or --param-column; if "
                           "they are noisy repeats, add --as-repeats");
}

static double knob_of(const struct readout_row *row, const struct knob *knob)
{
    return json_get_number(row->setting, knob->name);
}

/* Catches a time that was read as a rate, and the reverse. */
static int check_direction(const struct review *review, const struct knob *knob, struct error *err)
{
    const struct readout *readout = review->readout;
    size_t line_count;
    AUTO(drop_memory) size_t *lines = number_rows(readout, knob, false, &line_count);
    AUTO(drop_memory) size_t *classes = xcalloc(readout->count, sizeof *classes);
    AUTO(drop_memory) double *xs = xcalloc(readout->count, sizeof *xs);
    AUTO(drop_memory) double *ys = xcalloc(readout->count, sizeof *ys);
    size_t count = 0;
    double low = INFINITY, high = -INFINITY, product = 0;
    for (size_t i = 0; i < readout->count; i++) {
        if (isnan(knob_of(&readout->items[i], knob)))
            continue;
        classes[count] = lines[i];
        xs[count] = log(knob_of(&readout->items[i], knob));
        ys[count++] = log(readout->items[i].perf);
    }
    take_means(xs, classes, count, line_count);
    take_means(ys, classes, count, line_count);
    for (size_t i = 0; i < count; i++) {
        product += xs[i] * ys[i];
        low = fmin(low, xs[i]);
        high = fmax(high, xs[i]);
    }
    double spread = sum_of_squares(xs, count);
    bool steady = product * product > 0.5 * spread * sum_of_squares(ys, count);
    if (!steady || !(exp(product / spread * (high - low)) < BACKWARDS_RATIO))
        return 0;
    struct readout_columns *columns = review->columns;
    enum reading reading = columns->perf_from_time ? READING_TIME : READING_PERF;
    const char *header = columns->sheet.columns[columns->readings[reading]].header;
    if (columns->request->columns[reading] && columns->request->units[reading]) {
        sheet_note(&columns->sheet, "by '%s', the work gets slower as %s rises", header,
                   knob->name);
        return 0;
    }
    error_set(err, ERR_INPUT, "%s: read as a %s, '%s' makes the work slower as %s rises",
              columns->sheet.path, columns->perf_from_time ? "time" : "rate", header, knob->name);
    return error_hint(err, "%s; if it is right as it is, give both --%s-column and --%s-unit",
                      columns->perf_from_time ? "if more of it is better, use --perf-column"
                                              : "if it is a time, use --time-column",
                      reading_names[reading], reading_names[reading]);
}

/* Beside a cap, a column of clocks is often what the cap led to. A clock that was set shows by
 * being the same under the lowest cap and the highest. */
static int check_clock_was_set(const struct review *review, struct error *err)
{
    const struct readout_columns *columns = review->columns;
    const struct readout *readout = review->readout;
    int clock_at = columns->readings[READING_CLOCK], cap_at = columns->readings[READING_CAP];
    if (clock_at < 0 || cap_at < 0 || columns->request->columns[READING_CLOCK] ||
        columns->sheet.parameters.count > 0 || !column_varies(review, (size_t)cap_at))
        return 0;
    const struct knob *clock = columns->roles[clock_at].knob, *cap = columns->roles[cap_at].knob;
    double low_w = INFINITY, top_mhz = 0, top_under_low_mhz = 0;
    for (size_t i = 0; i < readout->count; i++) {
        low_w = fmin(low_w, knob_of(&readout->items[i], cap));
        top_mhz = fmax(top_mhz, knob_of(&readout->items[i], clock));
    }
    for (size_t i = 0; i < readout->count; i++) {
        double mhz = knob_of(&readout->items[i], clock);
        if (knob_of(&readout->items[i], cap) == low_w)
            top_under_low_mhz = fmax(top_under_low_mhz, isnan(mhz) ? top_mhz : mhz);
    }
    if (top_under_low_mhz == top_mhz)
        return 0;
    const char *header = columns->sheet.columns[clock_at].header;
    error_set(err, ERR_INPUT, "%s: '%s' follows the cap, so it may be measured rather than set",
              columns->sheet.path, header);
    return error_hint(err, "say --achieved-column '%.60s' or --clock-column '%.60s'", header,
                      header);
}

/* An empty cell stands for the default, on which every gain rests, but it may also be a gap. */
static int check_blank_settings(const struct review *review, struct error *err)
{
    const struct readout *readout = review->readout;
    struct sheet *sheet = &review->columns->sheet;
    AUTO(drop_memory) double *fastest = xcalloc(review->line_count, sizeof *fastest);
    size_t blanks = 0;
    for (size_t i = 0; i < readout->count; i++)
        fastest[review->lines[i]] = fmax(fastest[review->lines[i]], readout->items[i].perf);
    for (size_t i = 0; i < readout->count; i++) {
        blanks += review->trail->blank[i];
        if (!review->trail->blank[i] ||
            !(readout->items[i].perf < DEFAULT_SHARE * fastest[review->lines[i]]))
            continue;
        error_set(err, ERR_INPUT,
                  "%s, %s %" PRId64 ": the setting is empty, but the row is too slow to be the "
                  "default setting",
                  sheet->path, sheet->place_word, review->trail->places[i]);
        return error_hint(err, "fill the cell in, write 'default' there, or delete the row");
    }
    if (blanks > 0)
        sheet_note(sheet, "%zu row%s with an empty setting stand%s for the default setting", blanks,
                   plural(blanks), blanks == 1 ? "s" : "");
    return 0;
}

int readout_review(struct readout_columns *columns, const struct readout *readout,
                   const struct readout_trail *trail, struct error *err)
{
    AUTO(drop_review) struct review review = {columns, readout, .trail = trail};
    review.groups = number_rows(readout, NULL, false, &review.group_count);
    review.lines = number_rows(readout, NULL, true, &review.line_count);
    if (check_other_columns(&review, err) < 0)
        return -1;
    if (!columns->request->as_repeats &&
        (check_spread(&review, false, err) < 0 || check_spread(&review, true, err) < 0))
        return -1;
    if (columns->ours)
        return 0;
    for (size_t i = 0; i < KNOB_COUNT; i++)
        if (knobs[i].kind != KNOB_IS_SWITCH && check_direction(&review, &knobs[i], err) < 0)
            return -1;
    return check_clock_was_set(&review, err) < 0 ? -1 : check_blank_settings(&review, err);
}
