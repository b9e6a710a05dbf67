#include "campaign/turns.h"

int turns_check(const struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < plan->entry_count; i++) {
        const struct benchmark *later = &plan->entries[i].benchmark;
        for (size_t j = 0; later->pacing.at_once && j < i; j++) {
            const struct benchmark *earlier = &plan->entries[j].benchmark;
            if (!benchmarks_share_turn(earlier, later) ||
                pacing_agrees(&earlier->pacing, &later->pacing))
                continue;
            error_set(err, ERR_INPUT, "'%s' and '%s' run at once, but do not start and end alike",
                      earlier->name, later->name);
            return error_hint(err, "give both the same \"start\" and \"repeat_for\"");
        }
    }
    return 0;
}

static bool lacks_from_its_turn(const struct job *job, const struct benchmark *benchmark)
{
    bool wanted = false;
    for (size_t i = 0; i < job->benchmark_count; i++) {
        if (job->benchmarks[i] == benchmark)
            return false;
        wanted = wanted || benchmarks_share_turn(job->benchmarks[i], benchmark);
    }
    return wanted;
}

void turns_complete(struct placement *placement, size_t first, const struct plan *plan,
                    const struct roster *roster)
{
    for (size_t i = 0; i < plan->entry_count; i++) {
        const struct benchmark *benchmark = &plan->entries[i].benchmark;
        for (size_t j = first; benchmark->pacing.at_once && j < placement->count; j++) {
            struct job *job = &placement->jobs[j].job;
            const struct roster_entry *entry = lacks_from_its_turn(job, benchmark)
                                                   ? roster_find(roster, job->nodes.items[0])
                                                   : NULL;
            if (entry && entry_suits(&plan->entries[i], entry->node))
                *APPEND(job->benchmarks, job->benchmark_count) = benchmark;
        }
    }
    turns_count_parties(placement);
}

static void enlist(const struct job *job, json_t *parties)
{
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = 0; i < job->benchmark_count; i++)
        if (job->benchmarks[i]->pacing.wait_ns)
            strlist_adopt(&names, benchmark_turn_name(job->benchmarks[i]));
    strlist_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++)
        json_put_integer(parties, names.items[i],
                         json_get_integer(parties, names.items[i]) + (int64_t)job->nodes.count);
}

void turns_count_parties(struct placement *placement)
{
    for (size_t first = 0, end = 0; first < placement->count; first = end) {
        AUTO(drop_json) json_t *parties = json_object();
        int round = placement->jobs[first].job.round;
        for (; end < placement->count && placement->jobs[end].job.round == round; end++)
            if (!placement->jobs[end].skipped)
                enlist(&placement->jobs[end].job, parties);
        for (size_t i = first; json_object_size(parties) && i < end; i++) {
            json_decref(placement->jobs[i].job.parties);
            placement->jobs[i].job.parties = json_incref(parties);
        }
    }
}
