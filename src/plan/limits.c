#include "plan/limits.h"

#include "base/hostlist.h"
#include "base/text.h"

/* Of all the texts within `value`. A list that is too long by itself counts as the longest that is
 * allowed, so that its own error names its place. */
static double count_names(json_t *value)
{
    double count = json_is_string(value) ? hostlist_count(json_string_value(value)) : 0;
    count = count > HOSTLIST_LIMIT ? HOSTLIST_LIMIT : count;
    for (size_t i = 0; i < json_array_size(value); i++)
        count += count_names(json_array_get(value, i));
    const char *key;
    json_t *inner;
    json_object_foreach (value, key, inner)
        count += str_equal(key, "comment") ? 0 : count_names(inner);
    return count;
}

static double count_selected(json_t *object)
{
    return count_names(json_object_get(object, "nodes")) +
           count_names(json_object_get(object, "exclude"));
}

void plan_check_limits(struct fields *fields)
{
    json_t *labels = json_object_get(fields->object, "labels");
    json_t *benchmarks = json_object_get(fields->object, "benchmarks");
    double count = count_selected(fields->object) + count_names(labels);
    for (size_t i = 0; i < json_array_size(benchmarks); i++)
        count += count_selected(json_array_get(benchmarks, i));
    if (count > PLAN_MOST_HOST_NAMES)
        field_fail(fields, NULL, "give \"nodes\" once for the whole plan, or select by partition",
                   "its host lists hold more than %d names in all", PLAN_MOST_HOST_NAMES);
    if (json_object_size(labels) - (json_object_get(labels, "comment") != NULL) > PLAN_MOST_LABELS)
        field_fail(fields, "labels", "write {LABEL: {VALUE: NODES}}", "there are more than %d",
                   PLAN_MOST_LABELS);
}
