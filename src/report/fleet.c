/* A group's series are laid end to end in columns. web/fleet-data.js takes them apart again. */
#include "report/fleet.h"

#include <string.h>

#include "base/clock.h"
#include "report/fleet_choice.h"
#include "report/fleet_column.h"
#include "report/fleet_spread.h"
#include "report/run_names.h"
#include "report/target_levels.h"

enum { VALUE_DIGITS = 5, READING_DIGITS = 3, MEDIAN_DIGITS = 5, MOST_LABEL_KEYS = 12 };

enum {
    /* One number for each series. */
    TARGET,
    SHOWN,
    RUNS,
    CURRENT,
    LEVEL_START,
    LEVEL,
    PEER_LEVEL,
    UNJUDGED,
    PART,
    MEDIANS,
    /* One for each result that is shown. */
    TIME = MEDIANS + QUANTITIES,
    RUN_FORM,
    RUN_LINE,
    VALUES,
    COLUMNS = VALUES + QUANTITIES
};

static const struct {
    const char *key;
    int digits;
} plain_columns[COLUMNS] = {
    [TARGET] = {"target", 0},
    [SHOWN] = {"shown", 0},
    [RUNS] = {"runs", 0},
    [CURRENT] = {"current", 0},
    [LEVEL_START] = {"level_start", 0},
    [LEVEL] = {"level", VALUE_DIGITS + 1},
    [PEER_LEVEL] = {"peer_level", VALUE_DIGITS + 1},
    [UNJUDGED] = {"unjudged", 0},
    [PART] = {"part", 0},
    [TIME] = {"time_s", 0},
    [RUN_FORM] = {"run_form", 0},
    [RUN_LINE] = {"run_line", 0},
};

struct packer {
    const struct study *study;
    size_t *shares;
    struct run_names names;
    json_t *places, *words; /* texts that columns refer to */
    struct fleet_column columns[COLUMNS];
};

static void drop_packer(struct packer *packer)
{
    free(packer->shares);
    drop_run_names(&packer->names);
    json_decref(packer->places);
    json_decref(packer->words);
}

static double word(struct packer *packer, const char *text)
{
    return text ? (double)fleet_word_place(packer->places, packer->words, text) : NAN;
}

/* Ids differ in little but what their series says already, so a few forms spell them all:
 * "*CAMPAIGN/LAST" lacks `middle`, "#IMPORT" lacks a line's number, and "=ID" is whole. */
static void add_run(struct packer *packer, const char *id, const char *middle)
{
    int head = (int)strcspn(id, "/");
    const char *rest = id + head;
    size_t digits = *rest && rest[1] != '0' ? strspn(rest + 1, "0123456789") : 0;
    bool numbered = digits > 0 && digits < 13 && !rest[1 + digits];
    AUTO(drop_memory) char *form = numbered ? xformat("#%.*s", head, id)
                                   : str_starts(rest, middle)
                                       ? xformat("*%.*s/%s", head, id, rest + strlen(middle))
                                       : xformat("=%s", id);
    fleet_column_add(&packer->columns[RUN_FORM], word(packer, form));
    fleet_column_add(&packer->columns[RUN_LINE], numbered ? strtod(rest + 1, NULL) : NAN);
}

static bool shows_quantity(const struct result_series *series, enum quantity quantity)
{
    return quantity == QUANTITY_METRIC || series->headline;
}

static void add_results(struct packer *packer, const struct result_series *series, size_t shown)
{
    AUTO(drop_memory) char *middle = xformat("/%s/%s/", series->benchmark, series->target);
    for (char *each = middle + strlen(series->benchmark) + 2; each[1]; each++)
        if (*each == '/')
            *each = '@';
    for (size_t nth = 0; nth < shown; nth++) {
        size_t i = fleet_pick(nth, shown, series->count);
        int64_t time_ns = series->times_ns[i];
        fleet_column_add(&packer->columns[TIME],
                         time_ns >= SERIES_FIRST_DATE_NS ? floor(ns_to_s(time_ns)) : NAN);
        add_run(packer, run_names_get(&packer->names, series->rows[i]), middle);
        for (enum quantity quantity = 0; quantity < QUANTITIES; quantity++) {
            double value;
            series_copy(series, quantity, i, 1, &value);
            if (shows_quantity(series, quantity))
                fleet_column_add(&packer->columns[VALUES + quantity], value);
        }
    }
}

static void add_series(struct packer *packer, const struct part *part, size_t shown)
{
    const struct result_series *series = part->series;
    const double figures[MEDIANS] = {[TARGET] = word(packer, series->target),
                                     [SHOWN] = (double)shown,
                                     [RUNS] = (double)series->count,
                                     [CURRENT] = part->current,
                                     [LEVEL_START] = (double)part->level_start,
                                     [LEVEL] = part->level,
                                     [PEER_LEVEL] = part->peer_level,
                                     [UNJUDGED] = word(packer, part->unjudged),
                                     [PART] = word(packer, series->part_uuid)};
    for (size_t i = 0; i < MEDIANS; i++)
        fleet_column_add(&packer->columns[i], figures[i]);
    for (enum quantity quantity = 0; series->headline && quantity < QUANTITIES; quantity++)
        fleet_column_add(&packer->columns[MEDIANS + quantity],
                         series_median(series, quantity, 0, series->count));
    add_results(packer, series, shown);
}

/* Empties the packer's columns. */
static json_t *take_columns(struct packer *packer)
{
    json_t *json = json_object();
    for (size_t i = 0; i < COLUMNS; i++) {
        bool median = i >= MEDIANS && i < TIME;
        int digits = plain_columns[i].key          ? plain_columns[i].digits
                     : median                      ? MEDIAN_DIGITS
                     : i == VALUES                 ? VALUE_DIGITS
                     : i == VALUES + QUANTITY_TEMP ? READING_DIGITS
                                                   : READING_DIGITS + 1;
        AUTO(drop_memory) char *key =
            plain_columns[i].key ? xstrdup(plain_columns[i].key)
                                 : xformat("%s%s", median ? "median_" : "",
                                           quantity_names[i - (median ? MEDIANS : VALUES)]);
        json_object_set_new(json, key, fleet_column_pack(&packer->columns[i], digits));
        drop_fleet_column(&packer->columns[i]);
    }
    return json;
}

static void add_groups(struct packer *packer, json_t *groups)
{
    const struct study *study = packer->study;
    for (const struct study_group *group = study->groups;
         group < study->groups + study->group_count; group++) {
        size_t first = (size_t)(group->example - study->set.items);
        size_t end = first;
        for (; end < study->set.count &&
               series_compare_peerage(group->example, &study->set.items[end]) == 0;
             end++)
            add_series(packer, &study->parts[end], packer->shares[end]);
        json_t *json = fleet_spread_json(group, study->parts + first, end - first);
        json_object_set_new(json, "columns", take_columns(packer));
        json_t *earlier = json_put_array(json, "earlier_levels");
        for (size_t i = first; i < end; i++)
            if (packer->shares[i] > 1)
                earlier_levels_add(&study->parts[i], i - first, end - first, earlier);
        pair_levels_add(study->parts + first, end - first, earlier);
        json_array_append_new(groups, json);
    }
}

/* For each key and cluster, the words of a target and its value by turns. */
static int put_labels(const struct duck *duck, struct packer *packer, json_t *json,
                      struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result result = {0};
    AUTO(drop_memory) char *sql =
        xformat("SELECT key, cluster, target, value FROM labels WHERE value NOTNULL AND cluster"
                " NOTNULL AND key IN (SELECT key FROM labels GROUP BY key"
                " ORDER BY count(DISTINCT value), key LIMIT %d) ORDER BY ALL",
                MOST_LABEL_KEYS);
    if (duck_query(duck, sql, NULL, &result, err) < 0)
        return -1;
    json_t *sets = json_put_array(json, "labels");
    json_t *set = NULL;
    for (size_t row = 0, rows = duckdb_row_count(&result); row < rows; row++) {
        AUTO(drop_memory) char *key = duck_text(&result, 0, row);
        AUTO(drop_memory) char *cluster = duck_text(&result, 1, row);
        AUTO(drop_memory) char *target = duck_text(&result, 2, row);
        AUTO(drop_memory) char *value = duck_text(&result, 3, row);
        if (!str_equal(json_get_text(set, "key"), key) ||
            !str_equal(json_get_text(set, "cluster"), cluster)) {
            set = json_append_object(sets);
            json_put_text(set, "key", key);
            json_put_text(set, "cluster", cluster);
            json_put_array(set, "pairs");
        }
        json_t *pairs = json_object_get(set, "pairs");
        json_array_append_new(pairs, json_integer((json_int_t)word(packer, target)));
        json_array_append_new(pairs, json_integer((json_int_t)word(packer, value)));
    }
    return 0;
}

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    const struct study *study = source->study;
    if (study->group_count == 0)
        return 0;
    AUTO(drop_packer) struct packer packer = {.study = study,
                                              .shares = fleet_shares(study),
                                              .places = json_object(),
                                              .words = json_array()};
    for (size_t i = 0; i < study->set.count; i++) {
        const struct result_series *series = &study->set.items[i];
        for (size_t nth = 0; nth < packer.shares[i]; nth++)
            run_names_want(&packer.names,
                           series->rows[fleet_pick(nth, packer.shares[i], series->count)]);
    }
    if (run_names_load(source->duck, &packer.names, err) < 0)
        return -1;
    AUTO(drop_json) json_t *json = json_object();
    add_groups(&packer, json_put_array(json, "groups"));
    if (put_labels(source->duck, &packer, json, err) < 0)
        return -1;
    json_object_set(json, "words", packer.words);
    *out = TAKE(json);
    return 0;
}

const struct report_section fleet_section = {"fleet", gather};
