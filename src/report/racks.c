#include "report/racks.h"

#include "base/clock.h"
#include "base/file.h"
#include "site/account.h"
#include "site/account_trace.h"
#include "site/recording.h"
#include "store/saved.h"

/* These two bound the time that the section takes, however long the recording is. */
#define LONGEST_WINDOW_NS (NS_PER_H * 24 * 7)
#define MOST_BYTES_READ (32 * MIB)

enum { MOST_SAVED = 8, MOST_ROWS = 500, MOST_TRACES = 100 };

static void note_failure(struct strlist *notes, const char *what, const struct error *err)
{
    AUTO(drop_memory) char *cause = error_sentence(err);
    strlist_adopt(notes, xformat("%s: %s.", what, cause));
}

/* What `energy --from FROM --to TO` answers. A rate that cannot be read costs only its figure. */
static int account_tail(const char *workspace, json_t *answer, struct error *err)
{
    AUTO(drop_account) struct account account = {.workspace = workspace};
    if (recording_tail(workspace, LONGEST_WINDOW_NS, MOST_BYTES_READ, &account.period, err) < 0 ||
        account_take_recorded_site(&account, err) < 0 ||
        loads_choose(&account.site, &(struct load_choice){0}, &account.loads, err) < 0)
        return -1;
    for (enum rate_kind kind = RATE_PUE; kind <= RATE_CARBON; kind++) {
        if (account_take_rate(&account, kind, NULL, CARBON_LIFE_CYCLE, NULL, err) == 0)
            continue;
        note_failure(&account.warnings, "Figures are missing", err);
        /* Without it, cost and carbon would be those of another boundary. */
        if (kind == RATE_PUE)
            break;
    }
    struct tally_request request = {.trace_steps = ACCOUNT_TRACE_STEPS};
    return account_answer(&account, request, answer, err);
}

static void add_recording(const struct report_source *source, json_t *entries)
{
    AUTO(drop_json) json_t *answer = json_object();
    struct error err;
    if (account_tail(source->workspace->root, answer, &err) == 0)
        json_object_set(json_append_object(entries), "answer", answer);
    else if (err.kind != ERR_UNAVAILABLE)
        note_failure(source->notes, "The recorded readings are left out", &err);
}

/* Gives how many went. */
static size_t shorten(json_t *array, size_t most)
{
    size_t surplus = json_array_size(array) > most ? json_array_size(array) - most : 0;
    for (size_t i = surplus; i; i--)
        json_array_remove(array, most + i - 1);
    return surplus;
}

/* Leaves the kind of row that `energy` would print, as "rows" and "by". */
static void trim(json_t *answer)
{
    static const enum load_kind kinds[] = {LOAD_RACK, LOAD_NODE, LOAD_CHANNEL};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        AUTO(drop_memory) char *key = xformat("%ss", load_kind_names[kinds[i]]);
        json_t *rows = json_object_get(answer, key);
        if (json_array_size(rows) && !json_object_get(answer, "rows")) {
            json_put_text(answer, "by", load_kind_names[kinds[i]]);
            json_put_integer(answer, "rows_left_out", (int64_t)shorten(rows, MOST_ROWS));
            json_object_set(answer, "rows", rows);
        }
        json_object_del(answer, key);
    }
    shorten(json_object_get(json_object_get(answer, "trace"), "racks"), MOST_TRACES);
}

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    AUTO(drop_json) json_t *entries = json_array();
    add_recording(source, entries);
    if (saved_list(source->workspace, SAVED_ACCOUNT, MOST_SAVED, entries, source->notes, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(entries); i++)
        trim(json_object_get(json_array_get(entries, i), "answer"));
    *out = json_array_size(entries) ? TAKE(entries) : NULL;
    return 0;
}

const struct report_section racks_section = {"racks", gather};
