#include "diagnosis/evidence.h"

#include <string.h>

#include "archive/run_files.h"
#include "base/quantity.h"
#include "device/state_diff.h"

enum { MOST_DIFFERENCES = 6 };

/* Smaller differences than these are usual among healthy parts. */
#define LOW_CLOCK_PCT 3.0
#define LOW_POWER_PCT 7.0
#define HOT_C 8.0

/* What was found, from the most to the least telling. The text is owned. */
struct clues {
    char *errors, *state, *throttle;
};

static void drop_clues(struct clues *clues)
{
    free(clues->errors);
    free(clues->state);
    free(clues->throttle);
}

static bool is_about_time(const struct finding *finding)
{
    return finding->kind == FINDING_CHANGE || finding->kind == FINDING_DRIFT;
}

static const char *theirs(const struct finding *finding)
{
    return is_about_time(finding) ? "before it was" : "its peers'";
}

void evidence_add_reading(struct finding *finding, const char *name, double own, double reference,
                          const char *unit)
{
    if (!isnan(own) && !isnan(reference))
        strlist_adopt(&finding->evidence,
                      xformat("%s %s, %s %s", name, format_amount(own, unit).text, theirs(finding),
                              format_amount(reference, unit).text));
}

static void add_readings(struct finding *finding)
{
    struct telemetry own = finding->telemetry;
    struct telemetry reference = finding->reference_telemetry;
    evidence_add_reading(finding, finding->estimated ? "estimated power" : "power", own.power_w,
                         reference.power_w, "W");
    evidence_add_reading(finding, "memory power", own.memory_power_w, reference.memory_power_w,
                         "W");
    evidence_add_reading(finding, "clock", own.clock_mhz, reference.clock_mhz, "MHz");
    evidence_add_reading(finding, "temperature", round(own.temp_c), round(reference.temp_c), "C");
}

/* The reasons that it has and most of the references lack. */
static void add_throttle_reasons(struct finding *finding, const struct run *own,
                                 const struct runs *references, struct clues *clues)
{
    AUTO(drop_strlist) struct strlist reasons = {0};
    AUTO(drop_strlist) struct strlist unusual = {0};
    strlist_split(&reasons, own->throttle_reasons ? own->throttle_reasons : "", "+");
    for (size_t i = 0; i < reasons.count; i++) {
        size_t shared = 0;
        for (size_t j = 0; j < references->count; j++) {
            const char *others = references->items[j].throttle_reasons;
            shared += others && strstr(others, reasons.items[i]) ? 1 : 0;
        }
        if (2 * shared <= references->count)
            strlist_add(&unusual, reasons.items[i]);
    }
    if (unusual.count == 0)
        return;
    clues->throttle = strlist_join(&unusual, ", ");
    strlist_adopt(&finding->evidence, xformat("its clock is held down by %s%s", clues->throttle,
                                              !references->count       ? ""
                                              : is_about_time(finding) ? ", as it was not before"
                                                                       : ", unlike its peers'"));
}

static json_t *load_state_file(const struct workspace *workspace, const struct run *run,
                               const char *suffix)
{
    AUTO(drop_memory) char *name = xformat("state%s.json", suffix);
    AUTO(drop_json) json_t *document = NULL;
    struct error none;
    return run_file_load(workspace->runs_folder, run->id, name, &document, &none) < 0
               ? NULL
               : json_incref(json_object_get(document, "state"));
}

/* The state of `node` if it was the run's second, else of its first. A GPU's keys lose its number.
 */
static json_t *load_state(const struct workspace *workspace, const struct run *run,
                          const char *node)
{
    AUTO(drop_memory) char *suffix = xformat("-%s", node);
    AUTO(drop_json) json_t *state = load_state_file(workspace, run, suffix);
    state = state ? state : load_state_file(workspace, run, "");
    const char *key;
    json_t *value;
    if (!strchr(run->target, '/'))
        return TAKE(state);
    json_object_foreach (state, key, value) {
        char *end = NULL;
        unsigned long index = str_starts(key, "gpu") ? strtoul(key + 3, &end, 10) : 0;
        if (end && end > key + 3)
            return state_for_gpu(state, (unsigned)index);
    }
    return TAKE(state);
}

/* Counts, for each key, the references that differ from `own`, and keeps one such difference. */
static size_t gather_differences(const struct workspace *workspace, json_t *own,
                                 const struct runs *references, const char *node,
                                 json_t *differences)
{
    size_t compared = 0;
    for (size_t i = 0; i < references->count; i++) {
        AUTO(drop_json) json_t *state = load_state(workspace, &references->items[i], node);
        AUTO(drop_json) json_t *found = state ? state_diff(state, own) : NULL;
        compared += state ? 1 : 0;
        for (size_t j = 0; j < json_array_size(found); j++) {
            json_t *difference = json_array_get(found, j);
            const char *key = json_get_text(difference, "key");
            /* Only a run's first node knows the programs and modules of its shell. */
            if ((str_starts(key, "program.") || str_equal(key, "modules")) &&
                (json_is_null(json_object_get(difference, "a")) ||
                 json_is_null(json_object_get(difference, "b"))))
                continue;
            json_put_integer(difference, "votes",
                             json_get_integer(json_object_get(differences, key), "votes") + 1);
            json_object_set(differences, key, difference);
        }
    }
    return compared;
}

static void add_state(const struct workspace *workspace, struct finding *finding,
                      const struct run *run, const struct runs *references, struct clues *clues)
{
    const char *node = finding->target ? finding->target : "";
    AUTO(drop_json) json_t *own = load_state(workspace, run, strchr(node, '/') ? "" : node);
    AUTO(drop_json) json_t *differences = json_object();
    AUTO(drop_strlist) struct strlist keys = {0};
    size_t compared = own ? gather_differences(workspace, own, references,
                                               strchr(node, '/') ? "" : node, differences)
                          : 0;
    const char *key;
    json_t *difference;
    json_object_foreach (differences, key, difference) {
        if (2 * (size_t)json_get_integer(difference, "votes") <= compared)
            continue;
        AUTO(drop_memory) char *words = state_difference_describe(difference);
        strlist_add(&keys, key);
        if (keys.count <= MOST_DIFFERENCES)
            strlist_adopt(
                &finding->evidence,
                xformat("state, from %s: %s",
                        is_about_time(finding) ? "before to now" : "its peers' to its own", words));
    }
    if (keys.count > MOST_DIFFERENCES && references->items)
        strlist_adopt(&finding->evidence,
                      xformat("and %zu more: rackdyno state diff %s %s",
                              keys.count - MOST_DIFFERENCES, references->items[0].id, run->id));
    if (compared && keys.count == 0)
        strlist_adopt(&finding->evidence,
                      xformat("its machine state is the same as %s",
                              is_about_time(finding) ? "before" : "its peers'"));
    struct strlist named = {.items = keys.items, .count = keys.count < 3 ? keys.count : 3};
    clues->state = keys.count ? strlist_join(&named, ", ") : NULL;
}

static char *cause_from_readings(const struct finding *finding)
{
    struct telemetry own = finding->telemetry;
    struct telemetry reference = finding->reference_telemetry;
    bool slow_clock = own.clock_mhz < reference.clock_mhz * (1 - LOW_CLOCK_PCT / 100);
    bool low_power =
        !finding->estimated && own.power_w < reference.power_w * (1 - LOW_POWER_PCT / 100);
    bool hot = own.temp_c >= reference.temp_c + HOT_C;
    const char *cause = slow_clock && hot ? "cooling: it is hotter, at a lower clock"
                        : slow_clock && low_power
                            ? "a power cap or clock limit: it draws less, at a lower clock"
                        : slow_clock ? "its lower clock"
                        : low_power ? "a power limit, or something that it waits for: it draws less"
                        : hot       ? "cooling: it is hotter"
                                    : NULL;
    return xstrdup(cause);
}

/* `errors` is a JSON object of counters, and of how far each rose. */
static char *describe_errors(const char *errors)
{
    AUTO(drop_json) json_t *counters = json_loads(errors, 0, NULL);
    AUTO(drop_strlist) struct strlist phrases = {0};
    const char *name;
    json_t *rise;
    json_object_foreach (counters, name, rise)
        if (json_is_number(rise))
            strlist_adopt(&phrases, xformat("%s by %.0f", name, json_number_value(rise)));
    bool whole = phrases.count > 0 && phrases.count == json_object_size(counters);
    AUTO(drop_memory) char *list = whole ? strlist_join(&phrases, ", ") : xstrdup(errors);
    return xformat("error counters rose during the run: %s", list);
}

static char *likely_cause(const struct finding *finding, const struct clues *clues)
{
    if (clues->errors)
        return xformat("hardware errors");
    if (clues->state)
        return xformat("what %s in its state: %s", is_about_time(finding) ? "changed" : "differs",
                       clues->state);
    if (clues->throttle)
        return xformat("throttling: %s", clues->throttle);
    return finding->deviation_pct < 0 ? cause_from_readings(finding) : NULL;
}

static void explain(const struct workspace *workspace, struct finding *finding)
{
    AUTO(drop_runs) struct runs own = {0};
    AUTO(drop_runs) struct runs references = {0};
    AUTO(drop_clues) struct clues clues = {0};
    struct error none;
    add_readings(finding);
    if (finding->run && runs_load_one(workspace, finding->run, &own, &none) == 0) {
        for (size_t i = 0; i < finding->reference_runs.count; i++)
            if (runs_load_one(workspace, finding->reference_runs.items[i], &references, &none) < 0)
                continue;
        clues.errors = xstrdup(own.items->errors);
        if (clues.errors)
            strlist_adopt(&finding->evidence, describe_errors(clues.errors));
        add_throttle_reasons(finding, own.items, &references, &clues);
        add_state(workspace, finding, own.items, &references, &clues);
    }
    finding->likely_cause = likely_cause(finding, &clues);
}

void evidence_add(const struct workspace *workspace, struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].kind != FINDING_UNTESTED)
            explain(workspace, &findings->items[i]);
}
