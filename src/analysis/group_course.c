#include "analysis/group_course.h"

#include <math.h>
#include <string.h>

#include "analysis/observations.h"
#include "analysis/stats.h"
#include "base/hash.h"

/* A sample of the parts shows the course as well as all of them, in bounded time and memory. */
enum { FEWEST_SAMPLED = 12, MOST_SAMPLED = 512, POINT_BUDGET = 1 << 17 };
/* A round of fewer parts is not used, unless they are most of the group. */
enum { QUORUM = 5 };
#define NO_ROUND UINT32_MAX

/* One observation of one sampled part. */
struct point {
    int64_t time_ns;
    double measured;
    double value; /* the same without the steps that the part took alone */
    double step;  /* the ratio of the part's own step that begins here, or 0 */
    uint32_t part, round;
};

struct sample {
    struct point *points; /* part after part, each in order of time */
    size_t count;
    size_t parts;
    size_t firsts[MOST_SAMPLED + 1]; /* each part's first point, then `count` */
    double scales[MOST_SAMPLED];     /* each part's value where the course is 1 */
    double noises_pct[MOST_SAMPLED];
    struct point **by_time;
    size_t *round_firsts; /* places in `by_time` */
    size_t *round_sizes;
    size_t rounds;
    double *scratch;
};

static void drop_sample(struct sample *sample)
{
    free(sample->points);
    free((void *)sample->by_time);
    free(sample->round_firsts);
    free(sample->round_sizes);
    free(sample->scratch);
}

/* Parts are compared by ratios, so one whose values reach zero or change sign stays out. */
static void add_part(struct sample *sample, const struct history *history,
                     const struct observations *seen, const struct levels *levels)
{
    for (size_t k = 0; k < levels->count; k++)
        if (!(levels->items[k].value / levels->items[0].value > 0))
            return;
    size_t part = sample->parts++;
    struct point *points = sample->points + sample->count;
    for (size_t i = 0; i < seen->count; i++)
        points[i] = (struct point){history->times_ns[seen->firsts[i]],
                                   seen->values[i],
                                   seen->values[i],
                                   0,
                                   (uint32_t)part,
                                   NO_ROUND};
    for (const struct level *level = levels->items + 1; level < levels->items + levels->count;
         level++)
        if (level->reached == level->first)
            points[level->first].step = level->value / level[-1].value;
    sample->scales[part] = levels->items[0].value;
    sample->noises_pct[part] = 100 * levels->noise / fabs(levels->items[0].value);
    sample->count += seen->count;
    sample->firsts[part + 1] = sample->count;
}

static void take_sample(struct sample *sample, const struct history *histories, size_t count,
                        double least_pct, double false_alarm_rate)
{
    size_t results = 0;
    for (size_t i = 0; i < count; i++)
        results += histories[i].count;
    double affordable = POINT_BUDGET * (double)count / (double)results;
    size_t wanted =
        (size_t)fmin(fmin(fmax(affordable, FEWEST_SAMPLED), MOST_SAMPLED), (double)count);
    AUTO(drop_observations) struct observations seen = {0};
    AUTO(drop_levels) struct levels levels = {0};
    uint64_t seed = 0;
    for (size_t i = 0; i < wanted; i++) {
        /* At even strides it might meet only the first GPU of each node. */
        size_t first = i * count / wanted;
        size_t choice = first + random_next(&seed) % ((i + 1) * count / wanted - first);
        observations_fill(&seen, &histories[choice]);
        levels_find(&levels, seen.values, seen.count, least_pct, false_alarm_rate);
        sample->points =
            xreallocarray(sample->points, sample->count + seen.count, sizeof(struct point));
        add_part(sample, &histories[choice], &seen, &levels);
    }
}

static int compare_times(const void *a, const void *b)
{
    const struct point *x = *(struct point *const *)a;
    const struct point *y = *(struct point *const *)b;
    if (x->time_ns != y->time_ns)
        return x->time_ns < y->time_ns ? -1 : 1;
    return (x > y) - (x < y);
}

static uint64_t gap_before_ns(const struct sample *sample, size_t place)
{
    return (uint64_t)sample->by_time[place]->time_ns -
           (uint64_t)sample->by_time[place - 1]->time_ns;
}

static void add_round(struct sample *sample, size_t first, size_t end)
{
    if (end - first < QUORUM && 2 * (end - first) <= sample->parts)
        return;
    for (size_t i = first; i < end; i++)
        sample->by_time[i]->round = (uint32_t)sample->rounds;
    sample->round_firsts[sample->rounds] = first;
    sample->round_sizes[sample->rounds++] = end - first;
}

/* When a part turns up again, its round has ended: at the longest pause since its last turn. */
static void form_rounds(struct sample *sample)
{
    sample->by_time = (struct point **)xcalloc(sample->count, sizeof(struct point *));
    sample->round_firsts = xcalloc(sample->count / 2 + 1, sizeof(size_t));
    sample->round_sizes = xcalloc(sample->count / 2 + 1, sizeof(size_t));
    for (size_t i = 0; i < sample->count; i++)
        sample->by_time[i] = &sample->points[i];
    array_sort((void *)sample->by_time, sample->count, sizeof(struct point *), compare_times);
    size_t after_turn[MOST_SAMPLED] = {0};
    size_t first = 0;
    for (size_t i = 0; i < sample->count; i++) {
        size_t cut = after_turn[sample->by_time[i]->part];
        after_turn[sample->by_time[i]->part] = i + 1;
        if (cut <= first)
            continue;
        for (size_t j = cut + 1; j <= i; j++)
            if (gap_before_ns(sample, j) >= gap_before_ns(sample, cut))
                cut = j;
        add_round(sample, first, cut);
        first = cut;
    }
    add_round(sample, first, sample->count);
}

/* Whether the course makes a good part of this step, over the few rounds on either side. */
static bool is_shared(const struct sample *sample, const double *course, const struct point *point)
{
    const size_t reach = 3;
    double sides[2];
    for (size_t after = 0; after < 2; after++) {
        size_t room = after ? sample->rounds - point->round : point->round;
        size_t count = room < reach ? room : reach;
        memcpy(sample->scratch, course + point->round - (after ? 0 : count),
               count * sizeof *course);
        sides[after] = stats_select_median(sample->scratch, count);
    }
    return (sides[1] / sides[0] - 1) / (point->step - 1) > 0.4;
}

/* Steps that parts take at their own times would add up to a drift of the group. */
static void take_out_lone_steps(struct sample *sample, const double *course)
{
    for (size_t part = 0; part < sample->parts; part++) {
        double ratio = 1;
        for (size_t i = sample->firsts[part]; i < sample->firsts[part + 1]; i++) {
            struct point *point = &sample->points[i];
            if (point->step != 0 && point->round != NO_ROUND && !is_shared(sample, course, point))
                ratio *= point->step;
            point->value /= ratio;
        }
    }
}

static void find_round_medians(const struct sample *sample, double *course)
{
    for (size_t round = 0; round < sample->rounds; round++) {
        for (size_t i = 0; i < sample->round_sizes[round]; i++) {
            const struct point *point = sample->by_time[sample->round_firsts[round] + i];
            sample->scratch[i] = point->value / sample->scales[point->part];
        }
        course[round] = stats_select_median(sample->scratch, sample->round_sizes[round]);
    }
}

/* A part that joined after a shift has only known the new level, and must not pull it back. */
static void fit_scales(struct sample *sample, const double *course)
{
    for (size_t part = 0; part < sample->parts; part++) {
        size_t count = 0;
        for (size_t i = sample->firsts[part]; i < sample->firsts[part + 1]; i++) {
            const struct point *point = &sample->points[i];
            if (point->round != NO_ROUND && course[point->round] > 0)
                sample->scratch[count++] = point->value / course[point->round];
        }
        double scale = stats_select_median(sample->scratch, count);
        if (scale / sample->scales[part] > 0)
            sample->scales[part] = scale;
    }
}

/* The median of a part's observations in the rounds from `first` up to `end`, or NaN. */
static double part_level(const struct sample *sample, size_t part, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t i = sample->firsts[part]; i < sample->firsts[part + 1]; i++)
        if (sample->points[i].round >= first && sample->points[i].round < end)
            sample->scratch[count++] = sample->points[i].value;
    return stats_select_median(sample->scratch, count);
}

/* Whether most of the parts that saw both sides of the last shift went along with it. */
static bool most_parts_follow(const struct sample *sample, const struct levels *levels)
{
    const struct level *last = &levels->items[levels->count - 1];
    size_t middle = (last->first + last->reached) / 2;
    double shift = last->value / last[-1].value - 1;
    double enough = last->reached == last->first ? 0.5 : 0.25;
    size_t spanning = 0;
    size_t following = 0;
    for (size_t part = 0; part < sample->parts; part++) {
        double before = part_level(sample, part, last[-1].first, middle);
        double after = part_level(sample, part, middle, sample->rounds);
        spanning += isnan(after / before) ? 0 : 1;
        following += (after / before - 1) / shift > enough;
    }
    return following >= 2 && 2 * following > spanning && 4 * spanning >= sample->parts;
}

/* What a part measured over some rounds. */
struct stretch {
    double median; /* NaN if it did not run */
    double count;
};

/* Of the rounds from `first` up to `end`. `*next` is a point of the part that is not after them,
 * and is moved up to them. */
static struct stretch stretch_of(const struct sample *sample, size_t part, size_t *next,
                                 size_t first, size_t end)
{
    size_t count = 0;
    for (size_t i = *next; i < sample->firsts[part + 1]; i++) {
        const struct point *point = &sample->points[i];
        if (point->round < first)
            *next = i + 1;
        else if (point->round < end)
            sample->scratch[count++] = point->measured;
        else if (point->round != NO_ROUND)
            break;
    }
    return (struct stretch){stats_select_median(sample->scratch, count), (double)count};
}

/* Whether a tenth of the parts that saw both sides of the shift to `level` plainly stayed behind.
 * That takes a gap so wide that the movers' own histories show their shift. */
static bool passed_many_by(const struct sample *sample, const struct level *level, size_t end,
                           double typical_noise_pct, size_t *nexts)
{
    const double gap_in_sigmas = 3;
    const double gap_in_errors = 5;
    size_t middle = (level->first + level->reached) / 2;
    double shift = level->value / level[-1].value - 1;
    /* All in units of the shift. */
    double moves[MOST_SAMPLED];
    double plain_gaps[MOST_SAMPLED];
    size_t spanning = 0;
    for (size_t part = 0; part < sample->parts; part++) {
        struct stretch before = stretch_of(sample, part, &nexts[part], level[-1].first, middle);
        size_t next = nexts[part];
        struct stretch after = stretch_of(sample, part, &next, middle, end);
        if (!isfinite(after.median / before.median))
            continue;
        double noise = fmax(sample->noises_pct[part], typical_noise_pct) / 100 / fabs(shift);
        plain_gaps[spanning] =
            noise * fmax(gap_in_sigmas, gap_in_errors * sqrt(1 / before.count + 1 / after.count));
        moves[spanning++] = (after.median / before.median - 1) / shift;
    }
    /* Those that stayed pull the course towards them, so the movers are the measure. */
    size_t movers = 0;
    for (size_t i = 0; i < spanning; i++)
        if (moves[i] > 0.5)
            sample->scratch[movers++] = moves[i];
    double usual = stats_select_median(sample->scratch, movers);
    size_t stayed = 0;
    for (size_t i = 0; i < spanning; i++)
        stayed += moves[i] < usual / 4 && usual - fmax(moves[i], 0) > plain_gaps[i];
    return stayed > 0 && 10 * stayed >= spanning;
}

/* Whether going on from the last of `levels` to `value` does little more than make up for a loss.
 */
static bool is_recovery(const struct level *levels, size_t count, double value,
                        bool lower_is_better)
{
    double left = levels[count - 1].value;
    if (lower_is_better ? value > left : value < left)
        return false;
    for (size_t k = 0; k + 1 < count; k++)
        if ((levels[k].value - left) / (value - left) > 0.75)
            return true;
    return false;
}

/* Such a shift is the movers' own. A recovery stays: what is left to tell is who missed it. */
static void take_out_partial_shifts(struct levels *levels, const struct sample *sample,
                                    double typical_noise_pct, bool lower_is_better)
{
    size_t nexts[MOST_SAMPLED];
    memcpy(nexts, sample->firsts, sizeof nexts);
    AUTO(drop_memory) struct level *found = xcalloc(levels->count, sizeof *found);
    memcpy(found, levels->items, levels->count * sizeof *found);
    size_t kept = 1;
    for (size_t k = 1; k < levels->count; k++) {
        struct level level = found[k];
        level.value *= levels->items[kept - 1].value / found[k - 1].value;
        if (!passed_many_by(sample, &found[k], levels_end(levels, k), typical_noise_pct, nexts) ||
            is_recovery(levels->items, kept, level.value, lower_is_better))
            levels->items[kept++] = level;
    }
    levels->count = kept;
}

static int64_t round_start_ns(const struct sample *sample, size_t round)
{
    if (round == 0)
        return INT64_MIN;
    size_t first = sample->round_firsts[round];
    return sample->by_time[first]->time_ns - (int64_t)(gap_before_ns(sample, first) / 2);
}

struct group_course group_course_find(const struct history *histories, size_t count,
                                      double least_pct, bool lower_is_better,
                                      double false_alarm_rate)
{
    struct group_course course = {0};
    AUTO(drop_sample) struct sample sample = {0};
    if (count >= 2)
        take_sample(&sample, histories, count, least_pct, false_alarm_rate);
    if (sample.parts < 2)
        return course;
    form_rounds(&sample);
    if (sample.rounds == 0)
        return course;

    sample.scratch = xcalloc(OBSERVATIONS_MOST, sizeof *sample.scratch);
    AUTO(drop_memory) double *curve = xcalloc(sample.rounds, sizeof *curve);
    find_round_medians(&sample, curve);
    take_out_lone_steps(&sample, curve);
    find_round_medians(&sample, curve);
    fit_scales(&sample, curve);
    find_round_medians(&sample, curve);
    double scale = stats_select(sample.scales, sample.parts, sample.parts / 2);
    for (size_t round = 0; round < sample.rounds; round++)
        curve[round] *= scale;
    /* A shift just under the least is followed too, or chance would lift some parts above it. */
    levels_find(&course.levels, curve, sample.rounds, least_pct / 2, false_alarm_rate);
    if (course.levels.count == 1 || !most_parts_follow(&sample, &course.levels))
        return course;
    for (size_t k = 0; k < course.levels.count; k++)
        if (!(course.levels.items[k].value / scale > 0))
            return course;
    memcpy(sample.scratch, sample.noises_pct, sample.parts * sizeof *sample.scratch);
    course.noise_pct = stats_select_median(sample.scratch, sample.parts);
    take_out_partial_shifts(&course.levels, &sample, course.noise_pct, lower_is_better);
    if (course.levels.count == 1)
        return course;

    levels_draw(&course.levels, curve);
    course.curve = TAKE(curve);
    course.rounds = sample.rounds;
    course.starts_ns = xcalloc(course.rounds, sizeof *course.starts_ns);
    for (size_t round = 0; round < course.rounds; round++)
        course.starts_ns[round] = round_start_ns(&sample, round);
    return course;
}

void drop_group_course(struct group_course *course)
{
    free(course->starts_ns);
    free(course->curve);
    drop_levels(&course->levels);
    *course = (struct group_course){0};
}
