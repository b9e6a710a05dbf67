/* Machine state lies in one file for each run, and a fleet has too many to read. So a series is
 * probed at a few runs, and halved wherever two of them differ. A change that is undone between two
 * probes goes unseen, and the page says so. */
#include <string.h>

#include "archive/run_files.h"
#include "base/clock.h"
#include "base/file.h"
#include "device/state_diff.h"
#include "report/fleet.h"
#include "report/fleet_choice.h"
#include "report/fleet_column.h"
#include "report/run_names.h"
#include "store/query.h"

/* The effort is counted in loose files, and not timed, so that a workspace has only one report. */
enum { EFFORT = 10000, ARCHIVED_EFFORT = 15, MOST_PROBES = 64, MOST_RUNS = 150000 };
enum { MOST_PHRASES = 6, MOST_FAILURES = 2000 };

struct search {
    const char *runs_folder;
    struct run_names names;
    int64_t effort;
    json_t *places, *words;

    const struct result_series *series;
    json_t *changes;
};

static void drop_search(struct search *search)
{
    drop_run_names(&search->names);
    json_decref(search->places);
    json_decref(search->words);
}

struct probe {
    size_t place;
    json_t *state; /* NULL if it cannot be read */
};

static void drop_probe(struct probe *probe)
{
    json_decref(probe->state);
}

static struct probe probe_at(struct search *search, size_t place)
{
    const char *run = run_names_get(&search->names, search->series->rows[place]);
    const char *gpu = strstr(search->series->target, "/gpu");
    AUTO(drop_memory) char *folder = path_join(search->runs_folder, run);
    AUTO(drop_json) json_t *document = NULL;
    struct error missing;
    bool read = run_file_load(search->runs_folder, run, "state.json", &document, &missing) == 0;
    search->effort -= read && !folder_exists(folder) ? ARCHIVED_EFFORT : 1;
    json_t *state = json_object_get(document, "state");
    if (!json_is_object(state))
        return (struct probe){place, NULL};
    return (struct probe){place, gpu ? state_for_gpu(state, (unsigned)strtoul(gpu + 4, NULL, 10))
                                     : json_incref(state)};
}

static void add_change(struct search *search, const struct probe *from, const struct probe *to,
                       const json_t *differences)
{
    AUTO(drop_strlist) struct strlist phrases = {0};
    size_t count = json_array_size(differences);
    for (size_t i = 0; i < count && i < MOST_PHRASES; i++)
        strlist_adopt(&phrases, state_difference_describe(json_array_get(differences, i)));
    if (count > MOST_PHRASES)
        strlist_adopt(&phrases, xformat("and %zu more", count - MOST_PHRASES));
    AUTO(drop_memory) char *text = strlist_join(&phrases, "\n");
    const int64_t *times_ns = search->series->times_ns;
    json_array_append_new(
        search->changes,
        json_pack("[I, I, I]", (json_int_t)(times_ns[from->place] / NS_PER_S),
                  (json_int_t)(times_ns[to->place] / NS_PER_S),
                  (json_int_t)fleet_word_place(search->places, search->words, text)));
}

static void halve(struct search *search, const struct probe *from, const struct probe *to)
{
    if (json_equal(from->state, to->state))
        return;
    AUTO(drop_json) json_t *differences = state_diff(from->state, to->state);
    if (json_array_size(differences) == 0)
        return;
    AUTO(drop_probe) struct probe middle = {0};
    if (to->place - from->place > 1 && search->effort > 0)
        middle = probe_at(search, (from->place + to->place) / 2);
    if (!middle.state) {
        add_change(search, from, to, differences);
        return;
    }
    halve(search, from, &middle);
    halve(search, &middle, to);
}

/* Adds [cluster, target, benchmark, whether every run was read, [[from_s, to_s, phrases]...]]. */
static void search_series(struct search *search, const struct result_series *series, size_t looks,
                          json_t *rows)
{
    AUTO(drop_json) json_t *changes = json_array();
    AUTO(drop_probe) struct probe last = {0};
    size_t read = 0;
    search->series = series;
    search->changes = changes;
    looks = looks < series->count ? looks : series->count;
    for (size_t nth = 0; nth < looks; nth++) {
        struct probe next = probe_at(search, fleet_pick(nth, looks, series->count));
        if (!next.state)
            continue;
        if (last.state)
            halve(search, &last, &next);
        drop_probe(&last);
        last = next;
        read++;
    }
    if (read < 2)
        return;
    json_t *row = json_array();
    const char *texts[] = {series->cluster, series->target, series->benchmark};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_array_append_new(row, json_integer((json_int_t)fleet_word_place(
                                       search->places, search->words, texts[i] ? texts[i] : "")));
    json_array_append_new(row, json_boolean(read == series->count));
    json_array_append(row, changes);
    json_array_append_new(rows, row);
}

enum urgency { SUSPECT, FIRST_OF_TARGET, OTHER, URGENCIES };

struct candidate {
    const struct result_series *series;
    enum urgency urgency;
};

/* The series worth searching, the most urgent first. */
static size_t list_candidates(const struct study *study, struct candidate *out)
{
    AUTO(drop_memory) bool *suspects = fleet_suspects(study);
    AUTO(drop_memory) bool *taken = xcalloc(study->set.count, sizeof *taken);
    AUTO(drop_json) json_t *seen = json_object();
    size_t count = 0;
    size_t runs = 0;
    for (enum urgency urgency = 0; urgency < URGENCIES; urgency++) {
        for (size_t i = 0; i < study->set.count && count < EFFORT / 2; i++) {
            const struct result_series *series = &study->set.items[i];
            if (taken[i] || !series->headline || series->count < 2 ||
                runs + series->count > MOST_RUNS || str_equal(series->origin, "imported") ||
                strchr(series->target, '+') || (urgency == SUSPECT && !suspects[i]))
                continue;
            AUTO(drop_memory) char *key =
                xformat("%s\n%s", series->cluster ? series->cluster : "", series->target);
            if (urgency == FIRST_OF_TARGET &&
                (!study->parts[i].current || json_object_get(seen, key)))
                continue;
            json_object_set_new_nocheck(seen, key, json_true());
            taken[i] = true;
            runs += series->count;
            out[count++] = (struct candidate){series, urgency};
        }
    }
    return count;
}

static int put_states(const struct report_source *source, json_t *json, struct error *err)
{
    AUTO(drop_search) struct search search = {.runs_folder = source->workspace->runs_folder,
                                              .effort = EFFORT,
                                              .places = json_object(),
                                              .words = json_array()};
    AUTO(drop_memory) struct candidate *candidates = xcalloc(EFFORT / 2, sizeof *candidates);
    size_t count = list_candidates(source->study, candidates);
    size_t sizes[URGENCIES] = {0};
    for (size_t i = 0; i < count; i++) {
        sizes[candidates[i].urgency]++;
        for (size_t j = 0; j < candidates[i].series->count; j++)
            run_names_want(&search.names, candidates[i].series->rows[j]);
    }
    if (run_names_load(source->duck, &search.names, err) < 0)
        return -1;
    json_t *rows = json_put_array(json, "states");
    for (size_t i = 0; i < count && search.effort > 0; i++) {
        /* A quarter of the effort for the probes of each urgency leaves some for halving. */
        size_t looks = EFFORT / 4 / sizes[candidates[i].urgency];
        search_series(&search, candidates[i].series,
                      looks < 2             ? 2
                      : looks > MOST_PROBES ? MOST_PROBES
                                            : looks,
                      rows);
    }
    json_object_set(json, "words", search.words);
    return 0;
}

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    AUTO(drop_json) json_t *json = json_object();
    AUTO(drop_query_answer) struct query_answer failures = {0};
    AUTO(drop_memory) char *sql = xformat(
        "SELECT cluster, target, benchmark, floor(epoch(time)), status, left(reason, 200), run"
        " FROM internal.attempt WHERE status <> 'ok' AND NOT superseded AND " SQL_NOT_OF_A_SWEEP
        " ORDER BY time DESC NULLS LAST, run LIMIT %d",
        MOST_FAILURES);
    if (put_states(source, json, err) < 0 || query_run(source->duck, sql, &failures, err) < 0)
        return -1;
    json_object_set(json, "failures", failures.rows);
    json_put_bool(json, "more_failures", json_array_size(failures.rows) == MOST_FAILURES);
    if (json_array_size(failures.rows) || json_array_size(json_object_get(json, "states")))
        *out = TAKE(json);
    return 0;
}

const struct report_section targets_section = {"targets", gather};
