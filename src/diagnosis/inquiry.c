#include "diagnosis/inquiry.h"

#include <string.h>

#include "base/text.h"

/* Up to this many bad targets are worth a second look, even if they are the majority. */
enum { FEW_TARGETS = 4 };

static enum outcome outcome_of(const struct trial *trial, const struct judgement *judgements)
{
    bool broken = false;
    bool unknown = false;
    bool compared = false;
    for (size_t i = 0; i < trial->run_count; i++) {
        const struct judgement *judgement = &judgements[i];
        if (trial->runs[i].superseded)
            continue;
        if (judgement->standing == STANDING_OUTLIER)
            return OUTCOME_SLOW;
        broken |= judgement->health == HEALTH_SUSPECT;
        unknown |= judgement->health == HEALTH_UNTESTED || judgement->standing == STANDING_UNCLEAR;
        compared |= judgement->standing == STANDING_NORMAL;
    }
    return broken     ? OUTCOME_BROKEN
           : unknown  ? OUTCOME_UNKNOWN
           : compared ? OUTCOME_SOUND
                      : OUTCOME_RAN;
}

static void add_trials(struct inquiry *inquiry, const struct run *runs,
                       const struct judgement *judgements, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count; end++)
            if (runs[end].round != runs[first].round ||
                !str_equal(runs[end].target, runs[first].target))
                break;
        struct trial *trial = APPEND(inquiry->trials, inquiry->trial_count);
        *trial = (struct trial){.runs = runs + first,
                                .run_count = end - first,
                                .paired = strchr(runs[first].target, '+') != NULL};
        trial->outcome = outcome_of(trial, judgements + first);
    }
    for (size_t i = 0, first = 0; i < inquiry->trial_count; i++) {
        struct trial *trial = &inquiry->trials[i];
        if (!str_equal(trial->runs->target, inquiry->trials[first].runs->target))
            first = i;
        trial->first = &inquiry->trials[first];
        if (first != i)
            inquiry->trials[first].again = trial;
    }
}

static void number_nodes(struct inquiry *inquiry)
{
    AUTO(drop_json) json_t *places = json_object();
    for (size_t i = 0; i < inquiry->trial_count; i++)
        if (inquiry->trials[i].paired)
            strlist_split(&inquiry->nodes, inquiry->trials[i].runs->target, "+");
    strlist_sort_unique(&inquiry->nodes);
    for (size_t i = 0; i < inquiry->nodes.count; i++)
        json_put_integer(places, inquiry->nodes.items[i], (int64_t)i);
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        struct trial *trial = &inquiry->trials[i];
        AUTO(drop_strlist) struct strlist ends = {0};
        strlist_split(&ends, trial->runs->target, "+");
        trial->paired = ends.count == 2;
        for (size_t end = 0; trial->paired && end < 2; end++)
            trial->ends[end] = (size_t)json_get_integer(places, ends.items[end]);
    }
}

static void weigh_nodes(struct inquiry *inquiry)
{
    AUTO(drop_memory) struct pairing *pairings = xcalloc(inquiry->trial_count, sizeof *pairings);
    size_t count = 0;
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        if (trial->paired && trial->first == trial)
            pairings[count++] = (struct pairing){{trial->ends[0], trial->ends[1]}, trial->outcome};
    }
    inquiry->records = blame_nodes(pairings, count, inquiry->nodes.count);
}

struct inquiries inquiries_make(const struct runs *runs, const struct judgement *judgements)
{
    struct inquiries inquiries = {0};
    for (size_t first = 0, end; first < runs->count; first = end) {
        for (end = first + 1; end < runs->count; end++)
            if (!str_equal(runs->items[end].benchmark, runs->items[first].benchmark))
                break;
        struct inquiry *inquiry = APPEND(inquiries.items, inquiries.count);
        inquiry->benchmark = runs->items[first].benchmark;
        add_trials(inquiry, runs->items + first, judgements + first, end - first);
        number_nodes(inquiry);
        weigh_nodes(inquiry);
    }
    return inquiries;
}

void drop_inquiries(struct inquiries *inquiries)
{
    for (size_t i = 0; i < inquiries->count; i++) {
        free(inquiries->items[i].trials);
        free(inquiries->items[i].records);
        drop_strlist(&inquiries->items[i].nodes);
    }
    free(inquiries->items);
    *inquiries = (struct inquiries){0};
}

bool trial_has_sound_ends(const struct inquiry *inquiry, const struct trial *trial)
{
    return trial->paired && inquiry->records[trial->ends[0]].guilt == GUILT_CLEARED &&
           inquiry->records[trial->ends[1]].guilt == GUILT_CLEARED;
}

bool inquiry_is_bad_everywhere(const struct inquiry *inquiry)
{
    size_t tested = 0;
    size_t bad = 0;
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        tested += trial->runs->round == 1 && trial->outcome != OUTCOME_UNKNOWN;
        bad += trial->runs->round == 1 && outcome_is_bad(trial->outcome);
    }
    return (bad == tested && bad > 1) || (2 * bad > tested && bad > FEW_TARGETS);
}
