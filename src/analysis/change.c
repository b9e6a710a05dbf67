#include "analysis/change.h"

#include <math.h>

#include "analysis/group_course.h"
#include "analysis/lasting.h"
#include "analysis/observations.h"
#include "analysis/stats.h"

/* The chance of a false alarm among all the parts, and again that of one for the group. */
#define FALSE_ALARM_RATE 0.005

struct judge {
    double least_pct;
    bool lower_is_better;
    double false_alarm_rate; /* for one history */
    struct group_course course;
    /* Of the history in hand, with the group's course taken out. */
    struct observations seen;
    struct levels levels;
};

static void drop_judge(struct judge *judge)
{
    drop_group_course(&judge->course);
    drop_observations(&judge->seen);
    drop_levels(&judge->levels);
}

static size_t count_before(const int64_t *times_ns, size_t count, int64_t time_ns)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (times_ns[middle] < time_ns)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The group's level at that time, as a multiple of its present one. */
static double course_at(const struct group_course *course, int64_t time_ns)
{
    if (course->rounds == 0)
        return 1;
    size_t round = count_before(course->starts_ns, course->rounds, time_ns);
    if (round == course->rounds || course->starts_ns[round] > time_ns)
        round--;
    return course->curve[round] / course->curve[course->rounds - 1];
}

static enum change_kind kind_of(const struct level *level)
{
    return level->reached > level->first ? CHANGE_DRIFT : CHANGE_STEP;
}

static void add_group_change(struct changes *changes, const struct judge *judge,
                             const struct history *histories, size_t count)
{
    const struct levels *levels = &judge->course.levels;
    size_t k = lasting_shift(levels, judge->least_pct, judge->lower_is_better);
    if (k == 0)
        return;
    struct change *change = APPEND(changes->items, changes->count);
    *change = (struct change){.history = CHANGE_WHOLE_GROUP,
                              .kind = kind_of(&levels->items[k]),
                              .time_ns = INT64_MAX,
                              .before = levels->items[k - 1].value,
                              .after = levels->items[levels->count - 1].value,
                              .noise_pct = judge->course.noise_pct};
    int64_t start_ns = judge->course.starts_ns[levels->items[k].first];
    for (const struct history *history = histories; history < histories + count; history++) {
        size_t first = count_before(history->times_ns, history->count, start_ns);
        if (first == history->count)
            continue;
        change->affected += first > 0;
        if (history->times_ns[first] < change->time_ns)
            change->time_ns = history->times_ns[first];
    }
}

static double own_value(const struct judge *judge, const struct history *history, size_t result)
{
    return history->values[result] / course_at(&judge->course, history->times_ns[result]);
}

/* The standard deviation of the results that end at `end`, from the jumps between them. */
static double noise_of_results(const struct judge *judge, const struct history *history, size_t end)
{
    const double median_jump_in_sigmas = 0.954;
    if (judge->seen.count == history->count)
        return judge->levels.noise;
    double jumps[256];
    size_t count = 0;
    for (size_t i = end - 1; i > 0 && count < COUNT_OF(jumps); i--)
        jumps[count++] = fabs(history->values[i] - history->values[i - 1]);
    return fmax(judge->levels.noise, stats_select_median(jumps, count) / median_jump_in_sigmas);
}

/* The first result of level `k`. A step may lie inside an observation, if that is plain to see. */
static size_t first_result(const struct judge *judge, const struct history *history, size_t k)
{
    const struct level *level = &judge->levels.items[k];
    const size_t *firsts = judge->seen.firsts + level->first;
    if (k == 0 || kind_of(level) == CHANGE_DRIFT)
        return firsts[0];
    size_t best = firsts[0];
    double head_start = 4 * noise_of_results(judge, history, firsts[0]);
    double misfit = 0;
    double least_misfit = INFINITY;
    for (size_t i = firsts[-1]; i < firsts[1]; i++) {
        double counted = i == firsts[0] ? misfit - head_start : misfit;
        if (counted < least_misfit) {
            least_misfit = counted;
            best = i;
        }
        double value = own_value(judge, history, i);
        misfit += fabs(value - level[-1].value) - fabs(value - level->value);
    }
    return best;
}

static size_t level_start(const struct judge *judge, const struct history *history)
{
    size_t last = judge->levels.count - 1;
    size_t start = kind_of(&judge->levels.items[last]) == CHANGE_DRIFT
                       ? judge->seen.firsts[levels_present_start(&judge->levels)]
                       : first_result(judge, history, last);
    if (judge->course.rounds == 0)
        return start;
    int64_t start_ns = judge->course.starts_ns[levels_present_start(&judge->course.levels)];
    size_t shared = count_before(history->times_ns, history->count, start_ns);
    return shared > start && shared < history->count ? shared : start;
}

static int64_t observed_ns(const struct judge *judge, const struct history *history, size_t place)
{
    return history->times_ns[judge->seen.firsts[place]];
}

/* A stretch of time in which the group moved. */
struct move {
    int64_t from_ns, to_ns;
};

/* Whether the shift to level `k` is only that the part stayed where it was during `*move`. */
static bool only_stood_still(const struct judge *judge, const struct history *history, size_t k,
                             struct move *move)
{
    const struct level *level = &judge->levels.items[k];
    double shift = judge->levels.items[judge->levels.count - 1].value / level[-1].value;
    size_t last = judge->seen.count - 1;
    double size = fabs(shift - 1);
    double noise = judge->levels.noise / fabs(level[-1].value);
    /* The weaker a step, the further off it may be placed. A drift may be off by much more. */
    size_t margin = (size_t)fmin(2 + 40 * pow(noise / size, 2), (double)level->first);
    const struct move moves[] = {
        {observed_ns(judge, history, level->first - margin),
         observed_ns(judge, history, level->reached < last ? level->reached + 1 : last)},
        {observed_ns(judge, history, (level[-1].reached + level->first - 1) / 2),
         observed_ns(judge, history, last)},
    };
    double tolerance = fmin(fmax(size / 4, 1.5 * noise), size / 2);
    if (fabs(course_at(&judge->course, moves[1].to_ns) /
                 course_at(&judge->course, moves[0].from_ns) -
             1) < size / 8)
        return false;
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        *move = moves[i];
        double ratio =
            course_at(&judge->course, move->to_ns) / course_at(&judge->course, move->from_ns);
        if (fabs(shift * ratio - 1) < tolerance)
            return true;
    }
    return false;
}

/* A part that missed a return of the group changed when they both left. Rewrites `change` so, or
 * returns false if `missed` undid nothing that the part had gone along with. */
static bool date_from_departure(struct change *change, const struct judge *judge,
                                const struct history *history, struct move missed)
{
    const struct group_course *course = &judge->course;
    double from = course_at(course, missed.from_ns);
    double to = course_at(course, missed.to_ns);
    double scale = course->curve[course->rounds - 1];
    const struct change stayed = *change;
    double undone = 0;
    for (size_t k = course->levels.count - 1; k > 0 && undone < 0.75; k--) {
        const struct level *level = &course->levels.items[k];
        int64_t start_ns = course->starts_ns[level->first];
        size_t first = count_before(history->times_ns, history->count, start_ns);
        double share = fmin(1, (level[-1].value / scale - from) / (to - from));
        if (start_ns > missed.from_ns || first <= stayed.before_first || share <= undone)
            continue;
        undone = share;
        size_t earlier =
            count_before(history->times_ns, first - 1, course->starts_ns[level[-1].first]);
        change->kind = kind_of(level);
        change->first = first;
        change->before_first = earlier > stayed.before_first ? earlier : stayed.before_first;
        change->time_ns = history->times_ns[first];
        change->before = stayed.before * (from + share * (to - from)) / to;
    }
    return undone > 0 && fabs(change->after / change->before - 1) >= judge->least_pct / 100;
}

static void excuse_from_group_change(struct changes *changes, struct move missed)
{
    struct change *group = changes->items;
    if (changes->count > 0 && group->history == CHANGE_WHOLE_GROUP &&
        missed.from_ns < group->time_ns && group->time_ns <= missed.to_ns)
        group->affected--;
}

static void judge_history(struct changes *changes, struct judge *judge,
                          const struct history *history, size_t place)
{
    struct observations *seen = &judge->seen;
    observations_fill(seen, history);
    for (size_t i = 0; judge->course.rounds > 0 && i < seen->count; i++)
        seen->values[i] /= course_at(&judge->course, history->times_ns[seen->firsts[i]]);
    levels_find(&judge->levels, seen->values, seen->count, judge->least_pct,
                judge->false_alarm_rate);
    changes->level_starts[place] = level_start(judge, history);

    size_t k = lasting_shift(&judge->levels, judge->least_pct, judge->lower_is_better);
    if (k == 0)
        return;
    const struct level *level = &judge->levels.items[k];
    size_t first = first_result(judge, history, k);
    double after = judge->levels.items[judge->levels.count - 1].value;
    double size = fabs(level[-1].value != 0 ? level[-1].value : after);
    /* Both levels are given as they would be at the group's present one. */
    struct change change = {
        .history = place,
        .kind = kind_of(level),
        .first = first,
        .before_first = seen->firsts[level[-1].first],
        .time_ns = history->times_ns[first],
        .before = level[-1].value,
        .after = after,
        .noise_pct = 100 * noise_of_results(judge, history, history->count) / size,
    };
    struct move missed;
    if (judge->course.rounds > 0 && only_stood_still(judge, history, k, &missed)) {
        excuse_from_group_change(changes, missed);
        if (!date_from_departure(&change, judge, history, missed))
            return;
    }
    *APPEND(changes->items, changes->count) = change;
}

struct changes changes_find(const struct history *histories, size_t count, double least_pct,
                            bool lower_is_better)
{
    struct changes changes = {0};
    if (count == 0)
        return changes;
    changes.level_starts = xcalloc(count, sizeof *changes.level_starts);
    AUTO(drop_judge) struct judge judge = {
        .least_pct = least_pct,
        .lower_is_better = lower_is_better,
        .false_alarm_rate = FALSE_ALARM_RATE / (double)count,
        .course = group_course_find(histories, count, least_pct, lower_is_better, FALSE_ALARM_RATE),
    };
    if (judge.course.rounds > 0)
        add_group_change(&changes, &judge, histories, count);
    for (size_t i = 0; i < count; i++)
        judge_history(&changes, &judge, &histories[i], i);
    return changes;
}

void drop_changes(struct changes *changes)
{
    free(changes->items);
    free(changes->level_starts);
    *changes = (struct changes){0};
}
