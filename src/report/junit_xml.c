#include "report/junit_xml.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

void drop_junit_cases(struct junit_cases *cases)
{
    for (size_t i = 0; i < cases->count; i++) {
        free(cases->items[i].suite);
        free(cases->items[i].name);
        free(cases->items[i].message);
        drop_text(&cases->items[i].details);
        drop_text(&cases->items[i].output);
    }
    free(cases->items);
    json_decref(cases->places);
}

struct junit_case *junit_case(struct junit_cases *cases, const char *suite, const char *name)
{
    AUTO(drop_memory) char *key = xformat("%zu %s%s", strlen(suite), suite, name);
    if (!cases->places)
        cases->places = json_object();
    json_t *place = json_object_get(cases->places, key);
    if (place)
        return &cases->items[json_integer_value(place)];
    json_object_set_new_nocheck(cases->places, key, json_integer((json_int_t)cases->count));
    struct junit_case *test = APPEND(cases->items, cases->count);
    *test = (struct junit_case){.suite = xstrdup(suite), .name = xstrdup(name), .elapsed_s = NAN};
    return test;
}

void junit_mark(struct junit_case *test, enum case_outcome outcome, const char *type,
                const char *message)
{
    AUTO(drop_memory) char *line = xformat("%s: %s\n", type, message);
    if (!strstr(text_str(&test->details), line))
        text_add(&test->details, line);
    if (outcome <= test->outcome)
        return;
    free(test->message);
    test->message = xstrndup(line, strcspn(line, "\n"));
    test->outcome = outcome;
    test->type = type;
}

/* XML 1.0 has no way to spell control characters, U+FFFE or U+FFFF, so those become '?'. */
static void add_escaped(struct text *out, const char *raw, bool in_attribute)
{
    AUTO(drop_text) struct text safe = {0};
    text_add_printable(&safe, raw, strlen(raw));
    for (const char *at = text_str(&safe); *at; at++) {
        if (str_starts(at, "\xef\xbf\xbe") || str_starts(at, "\xef\xbf\xbf")) {
            text_add(out, "?");
            at += 2;
        } else if (strchr(in_attribute ? "<>&\"\n\t" : "<>&", *at)) {
            text_format(out, "&#%d;", *at);
        } else {
            text_add_bytes(out, at, 1);
        }
    }
}

static void add_attribute(struct text *out, const char *name, const char *value)
{
    text_format(out, " %s=\"", name);
    add_escaped(out, value, true);
    text_add(out, "\"");
}

static void add_time(struct text *out, double elapsed_s)
{
    if (!isnan(elapsed_s))
        text_format(out, " time=\"%.3f\"", elapsed_s);
}

static void add_totals(struct text *out, const struct junit_case *tests, size_t count)
{
    size_t counts[CASE_OUTCOMES] = {0};
    double elapsed_s = NAN;
    for (size_t i = 0; i < count; i++) {
        counts[tests[i].outcome]++;
        if (!isnan(tests[i].elapsed_s))
            elapsed_s = fmax(elapsed_s, 0) + tests[i].elapsed_s;
    }
    text_format(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\"", count,
                counts[CASE_FAILED], counts[CASE_ERROR], counts[CASE_SKIPPED]);
    add_time(out, elapsed_s);
}

static void add_case(struct text *out, const struct junit_case *test, const char *class_name)
{
    static const char *const elements[] = {NULL, "skipped", "error", "failure"};
    text_add(out, "    <testcase");
    add_attribute(out, "classname", class_name);
    add_attribute(out, "name", test->name);
    add_time(out, test->elapsed_s);
    text_add(out, ">\n");
    if (test->outcome != CASE_PASSED) {
        text_format(out, "      <%s", elements[test->outcome]);
        if (test->outcome != CASE_SKIPPED)
            add_attribute(out, "type", test->type);
        add_attribute(out, "message", test->message);
        text_add(out, ">");
        add_escaped(out, text_str(&test->details), false);
        text_format(out, "</%s>\n", elements[test->outcome]);
    }
    if (test->output.length) {
        text_add(out, "      <system-out>");
        add_escaped(out, test->output.data, false);
        text_add(out, "</system-out>\n");
    }
    text_add(out, "    </testcase>\n");
}

static void add_property(struct text *out, const char *name, const char *value)
{
    if (!value)
        return;
    text_format(out, "      <property name=\"%s\"", name);
    add_attribute(out, "value", value);
    text_add(out, "/>\n");
}

static void add_suite(struct text *out, const struct junit_cases *cases,
                      const struct junit_case *tests, size_t count)
{
    AUTO(drop_memory) char *version = xformat("%d", FORMAT_VERSION);
    AUTO(drop_memory) char *class_name =
        xformat("%s%s.%s", cases->simulated ? "simulated." : "",
                cases->cluster ? cases->cluster : "rackdyno", tests->suite);
    text_add(out, "  <testsuite");
    add_attribute(out, "name", tests->suite);
    add_totals(out, tests, count);
    /* JUnit's times have neither a fraction nor a zone. */
    if (cases->started_utc_ns)
        text_format(out, " timestamp=\"%.19s\"", time_format(cases->started_utc_ns).text);
    text_add(out, ">\n    <properties>\n");
    add_property(out, "format_version", version);
    add_property(out, "campaign", cases->campaign);
    add_property(out, "cluster", cases->cluster);
    add_property(out, "simulated", cases->simulated ? "true" : NULL);
    text_add(out, "    </properties>\n");
    for (size_t i = 0; i < count; i++)
        add_case(out, &tests[i], class_name);
    text_add(out, "  </testsuite>\n");
}

static int compare_cases(const void *left, const void *right)
{
    const struct junit_case *a = left;
    const struct junit_case *b = right;
    int order = str_compare_natural(a->suite, b->suite);
    return order ? order : str_compare_natural(a->name, b->name);
}

void junit_write(struct junit_cases *cases, struct text *out)
{
    const struct junit_case *tests = cases->items;
    array_sort(cases->items, cases->count, sizeof *cases->items, compare_cases);
    text_add(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"rackdyno\"");
    add_totals(out, tests, cases->count);
    text_add(out, ">\n");
    for (size_t first = 0, end = 0; first < cases->count; first = end) {
        while (end < cases->count && str_equal(tests[end].suite, tests[first].suite))
            end++;
        add_suite(out, cases, tests + first, end - first);
    }
    text_add(out, "</testsuites>\n");
}
