#include "job/course.h"

#include <math.h>

#include "base/hash.h"

struct course course_new(const struct sweep_spec *spec, json_t *values)
{
    return (struct course){spec, values, json_object()};
}

void drop_course(struct course *course)
{
    json_decref(course->values);
    json_decref(course->done);
    *course = (struct course){0};
}

void drop_step(struct step *step)
{
    json_decref(step->setting);
    *step = (struct step){0};
}

static char *key_of(const json_t *setting, int repeat)
{
    AUTO(drop_memory) char *text = json_canonical(setting);
    return xformat("%d%s", repeat, text);
}

void course_note(struct course *course, const struct step *step, double perf, double power_w)
{
    AUTO(drop_memory) char *key = key_of(step->setting, step->repeat);
    json_t *figures = json_object();
    json_put_number(figures, "perf", perf);
    json_put_number(figures, "power_w", power_w);
    json_object_set_new(course->done, key, figures);
}

static const json_t *find_run(const struct course *course, const json_t *setting, int repeat)
{
    AUTO(drop_memory) char *key = key_of(setting, repeat);
    return json_object_get(course->done, key);
}

static size_t axis_size(const struct course *course, size_t axis)
{
    return json_array_size(json_array_get(course->values, axis));
}

static size_t grid_size(const struct course *course)
{
    double count = 1;
    for (size_t axis = 0; axis < course->spec->axis_count; axis++)
        count *= (double)axis_size(course, axis);
    return (size_t)fmin(count, UINT32_MAX);
}

static json_t *setting_at(const struct course *course, const size_t *place)
{
    json_t *setting = json_object();
    for (size_t axis = 0; axis < course->spec->axis_count; axis++)
        json_object_set(setting, course->spec->axes[axis].name,
                        json_array_get(json_array_get(course->values, axis), place[axis]));
    return setting;
}

static void add_setting(const struct course *course, json_t *setting, json_t *settings)
{
    if (!json_equal(setting, course->spec->standard))
        json_array_append(settings, setting);
}

static void add_grid(const struct course *course, json_t *settings)
{
    for (size_t i = 0, count = grid_size(course); i < count; i++) {
        size_t place[SEARCH_MAX_AXES];
        for (size_t axis = 0, rest = i; axis < course->spec->axis_count; axis++) {
            place[axis] = rest % axis_size(course, axis);
            rest /= axis_size(course, axis);
        }
        AUTO(drop_json) json_t *setting = setting_at(course, place);
        add_setting(course, setting, settings);
    }
}

/* The axis's values in `room`, or NULL if they are not all numbers. */
static const double *as_numbers(const json_t *values, double *room)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        if (!json_is_number(json_array_get(values, i)))
            return NULL;
        room[i] = json_number_value(json_array_get(values, i));
    }
    return room;
}

/* Plays the search again, as far as it has been measured and one setting more. Returns how many
 * further settings it may come to. */
static size_t add_search(const struct course *course, json_t *settings)
{
    const struct sweep_spec *spec = course->spec;
    struct search_axis axes[SEARCH_MAX_AXES];
    struct search_trial trials[SEARCH_MAX_AXES * SEARCH_SETTINGS_PER_AXIS];
    size_t budget = SEARCH_SETTINGS_PER_AXIS * spec->axis_count;
    budget = budget < grid_size(course) ? budget : grid_size(course);
    struct search_space space = {axes, spec->axis_count, spec->objective, spec->max_slowdown_pct,
                                 budget};
    size_t value_count = 0;
    for (size_t axis = 0; axis < spec->axis_count; axis++)
        value_count += axis_size(course, axis);
    AUTO(drop_memory) double *numbers = xcalloc(value_count, sizeof *numbers);
    for (size_t axis = 0, used = 0; axis < spec->axis_count; used += axes[axis++].count)
        axes[axis] =
            (struct search_axis){axis_size(course, axis),
                                 as_numbers(json_array_get(course->values, axis), numbers + used)};

    for (size_t count = 0; count < budget && search_next(&space, trials, count, &trials[count]);
         count++) {
        AUTO(drop_json) json_t *setting = setting_at(course, trials[count].place);
        const json_t *figures = find_run(course, setting, 1);
        add_setting(course, setting, settings);
        if (!figures)
            return budget - count - 1;
        trials[count].perf = json_get_number(figures, "perf");
        trials[count].power_w = json_get_number(figures, "power_w");
    }
    return 0;
}

static void shuffle(size_t *order, size_t count, uint64_t seed, int repeat)
{
    uint64_t state = hash_bytes(random_next(&seed), &repeat, sizeof repeat);
    for (size_t i = count; i > 1; i--) {
        size_t other = random_next(&state) % i;
        size_t last = order[i - 1];
        order[i - 1] = order[other];
        order[other] = last;
    }
}

struct step course_next(const struct course *course)
{
    const struct sweep_spec *spec = course->spec;
    AUTO(drop_json) json_t *settings = json_array();
    size_t unknown = 0;
    json_array_append(settings, spec->standard);
    if (spec->search)
        unknown = add_search(course, settings);
    else
        add_grid(course, settings);

    size_t count = json_array_size(settings);
    size_t runs = (count + unknown) * (size_t)spec->repeats;
    size_t done = json_object_size(course->done);
    AUTO(drop_memory) size_t *order = xcalloc(count, sizeof *order);
    for (int repeat = 1; repeat <= spec->repeats; repeat++) {
        for (size_t i = 0; i < count; i++)
            order[i] = i;
        if (repeat > 1)
            shuffle(order, count, spec->seed, repeat);
        else if (!spec->search)
            shuffle(order + 1, count - 1, spec->seed, repeat);
        for (size_t i = 0; i < count; i++) {
            json_t *setting = json_array_get(settings, order[i]);
            if (!find_run(course, setting, repeat))
                return (struct step){json_incref(setting), repeat, runs > done ? runs - done : 1};
        }
    }
    return (struct step){0};
}
