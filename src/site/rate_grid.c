/* Saved replies of the British grid's Carbon Intensity API. Its national, regional and
 * single-region replies nest the same few keys in different ways, so one walk reads them all. */
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/quantity.h"
#include "site/rate_draft.h"
#include "table/datetime.h"
#include "table/encoding.h"

#define LIMIT_BYTES (256 * MIB)

/* What the objects around an intensity have said. */
struct place {
    const char *from, *to;
    char region[80], region_id[24];
};

struct walk {
    const char *wanted; /* a region's name or id, or NULL */
    json_t *slots;      /* by start; each has "from", "to", "value" and "actual" */
    struct strlist regions, taken;
};

static void drop_walk(struct walk *walk)
{
    json_decref(walk->slots);
    drop_strlist(&walk->regions);
    drop_strlist(&walk->taken);
}

static int read_time(const char *text, const char *key, int64_t *utc_ns, struct error *err)
{
    struct datetime time;
    if (text && datetime_read(text, &time) && time.day_first_ns == time.month_first_ns) {
        *utc_ns = time.day_first_ns - time.offset_s * NS_PER_S;
        return 0;
    }
    error_set(err, ERR_INPUT, "an intensity has '%.60s' for its \"%s\" time", text ? text : "",
              key);
    return error_hint(err, "the grid writes times such as 2018-01-20T12:00Z");
}

static int read_number(const json_t *intensity, const char *key, double *out, struct error *err)
{
    const json_t *value = json_object_get(intensity, key);
    const char *text = json_string_value(value);
    *out = json_is_number(value) ? json_number_value(value) : NAN;
    if (text && !cell_is_missing(text) && parse_number(text, out, err) < 0)
        return -1;
    if (value && !text && !json_is_null(value) && !json_is_number(value))
        return error_set(err, ERR_INPUT, "\"%s\" is no number", key);
    return rate_check_value(*out, RATE_CARBON, err);
}

static int take_slot(const json_t *intensity, const struct place *place, struct walk *walk,
                     struct error *err)
{
    strlist_add_new(&walk->regions, place->region);
    if (walk->wanted && strcasecmp(walk->wanted, place->region) != 0 &&
        !str_equal(walk->wanted, place->region_id))
        return 0;
    strlist_add_new(&walk->taken, place->region);
    int64_t from_utc_ns, to_utc_ns;
    double actual, forecast;
    /* A reply of statistics has the mean of what was measured. */
    const char *measured = json_object_get(intensity, "average") ? "average" : "actual";
    if (read_time(place->from, "from", &from_utc_ns, err) < 0 ||
        read_time(place->to, "to", &to_utc_ns, err) < 0)
        return -1;
    if (read_number(intensity, measured, &actual, err) < 0 ||
        read_number(intensity, "forecast", &forecast, err) < 0)
        return error_wrap(err, "at %s", place->from);
    if (to_utc_ns <= from_utc_ns)
        return error_set(err, ERR_INPUT, "the period from %s ends at %s", place->from, place->to);

    /* Of replies that overlap, the later one counts, but no forecast replaces what was measured. */
    struct time_text key = time_format(from_utc_ns);
    const json_t *known = json_object_get(walk->slots, key.text);
    if (isnan(actual) && (isnan(forecast) || json_is_true(json_object_get(known, "actual"))))
        return 0;
    json_object_set_new(walk->slots, key.text,
                        json_pack("{sI sI sf sb}", "from", (json_int_t)from_utc_ns, "to",
                                  (json_int_t)to_utc_ns, "value", isnan(actual) ? forecast : actual,
                                  "actual", !isnan(actual)));
    return 0;
}

static void enter(const json_t *object, struct place *place)
{
    const char *name = json_get_text(object, "shortname");
    const json_t *id = json_object_get(object, "regionid");
    place->from = json_object_get(object, "from") ? json_get_text(object, "from") : place->from;
    place->to = json_object_get(object, "to") ? json_get_text(object, "to") : place->to;
    if (json_is_string(id))
        snprintf(place->region_id, sizeof place->region_id, "%s", json_string_value(id));
    else if (json_is_number(id))
        snprintf(place->region_id, sizeof place->region_id, "%g", json_number_value(id));
    if (name || id)
        snprintf(place->region, sizeof place->region, "%s%s", name ? "" : "region ",
                 name ? name : place->region_id);
}

/* Jansson limits how deep a value can be. */
static int visit(const json_t *value, struct place place, struct walk *walk, struct error *err)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (visit(json_array_get(value, i), place, walk, err) < 0)
            return -1;
    if (!json_is_object(value))
        return 0;
    const json_t *failure = json_object_get(value, "error");
    if (json_is_object(failure)) {
        const char *message = json_get_text(failure, "message");
        error_set(err, ERR_INPUT, "the grid answered with an error: %.300s",
                  message ? message : "it gave no message");
        return error_hint(err, "correct the request, and save the reply again");
    }
    enter(value, &place);
    const json_t *intensity = json_object_get(value, "intensity");
    if (json_is_object(intensity))
        return take_slot(intensity, &place, walk, err);
    if (visit(json_object_get(value, "data"), place, walk, err) < 0)
        return -1;
    return visit(json_object_get(value, "regions"), place, walk, err);
}

/* Leaves `out` empty unless the file begins as JSON does. The reader of tables reports a file that
 * cannot be opened. */
static int read_if_json(const struct rate_request *request, struct text *out, struct error *err)
{
    struct stat status;
    FILE *file = stat(request->path, &status) == 0 && S_ISREG(status.st_mode)
                     ? fopen(request->path, "rbe")
                     : NULL;
    unsigned char start[4] = {1, 1, 1, 1};
    if (!file)
        return 0;
    const char *encoding = request->sheet->encoding;
    if (!encoding && pread(fileno(file), start, sizeof start, 0) > 0)
        encoding = encoding_detect(start);
    int outcome = encoding ? encoding_convert_file(&file, encoding, err) : 0;
    char first[256] = {0};
    if (outcome == 0 && pread(fileno(file), first, sizeof first - 1, 0) > 0 &&
        strspn(cell_trim(first), "{[") > 0)
        outcome = lseek(fileno(file), 0, SEEK_SET) < 0
                      ? error_set(err, ERR_SYSTEM, "cannot read it again")
                      : fd_read_all(fileno(file), LIMIT_BYTES, out, err);
    if (file)
        fclose(file);
    return outcome;
}

/* Whether `key` has an object or an array for its value anywhere. A table's rows are flat. */
static bool nests(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key));) {
        at += strlen(key);
        at += strspn(at, " \t\r\n:");
        if (*at == '{' || *at == '[')
            return true;
    }
    return false;
}

/* A reply holds 14 days at most, so a file may have several, one after another. */
static int visit_replies(char *text, struct walk *walk, struct error *err)
{
    const char *start = text;
    text = cell_trim(text);
    for (const char *end = text + strlen(text); text < end; text += strspn(text, " \t\r\n")) {
        json_error_t problem;
        AUTO(drop_json) json_t *reply = json_loadb(
            text, (size_t)(end - text), JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &problem);
        if (!reply) {
            for (; start < text; start++)
                problem.line += *start == '\n';
            error_set(err, ERR_INPUT, "line %d: %s", problem.line, problem.text);
            return error_hint(err, "save the grid's reply again, whole and unchanged");
        }
        if (visit(reply, (struct place){.region = "GB"}, walk, err) < 0)
            return -1;
        text += problem.position;
    }
    return 0;
}

static int check_region(const struct rate_request *request, const struct walk *walk,
                        struct error *err)
{
    if (walk->taken.count == 1 || walk->regions.count == 0)
        return 0;
    AUTO(drop_memory) char *names = strlist_join(&walk->regions, ", ");
    if (walk->taken.count)
        error_set(err, ERR_INPUT, "it holds several regions: %s", names);
    else
        error_set(err, ERR_INPUT, "it has no region '%.60s', only %s", walk->wanted, names);
    return error_hint(err, "name one, or its number, after the file, as in '%s#%s'", request->path,
                      walk->regions.items[0]);
}

static void hand_over(const struct rate_request *request, const struct walk *walk, struct rate *out)
{
    AUTO(drop_memory) char *file = path_last(request->path);
    size_t forecasts = 0;
    const char *key;
    json_t *slot;
    json_object_foreach (walk->slots, key, slot) {
        *APPEND(out->steps, out->count) =
            (struct rate_step){json_get_integer(slot, "from"), json_get_integer(slot, "to"),
                               json_get_number(slot, "value")};
        forecasts += !json_is_true(json_object_get(slot, "actual"));
    }
    out->basis =
        xformat("%sdirect intensity of %s, from %s", forecasts == out->count ? "forecast " : "",
                walk->taken.count ? walk->taken.items[0] : "GB", file);
    if (forecasts && forecasts < out->count)
        strlist_adopt(&out->notes, xformat("%zu of the %zu intensities in %s are forecasts.",
                                           forecasts, out->count, file));
    if (request->scope != CARBON_DIRECT)
        strlist_add(&out->notes, "The British grid counts only the CO2 of generation, so its "
                                 "intensity is a direct one, not a life-cycle one.");
}

int rate_read_grid(const struct rate_request *request, struct rate *out, struct error *err)
{
    AUTO(drop_text) struct text text = {0};
    if (read_if_json(request, &text, err) < 0)
        return error_wrap(err, "%s", request->path);
    if (!text.data || !(nests(text.data, "\"intensity\"") || nests(text.data, "\"error\"") ||
                        (request->kind == RATE_CARBON && nests(text.data, "\"data\""))))
        return 0;
    if (request->kind != RATE_CARBON) {
        error_set(err, ERR_INPUT, "%s is a reply about carbon intensity, and holds no %s",
                  request->path, rate_kind_names[request->kind]);
        return error_hint(err, "give a number, or a table with a time and a value");
    }
    AUTO(drop_walk) struct walk walk = {.wanted = request->part, .slots = json_object()};
    if (visit_replies(text.data, &walk, err) < 0 || check_region(request, &walk, err) < 0)
        return error_wrap(err, "%s", request->path);
    hand_over(request, &walk, out);
    return 1;
}
