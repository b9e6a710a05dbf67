#include "scheduler/slurm_job.h"

#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "scheduler/slurm_call.h"

#define SACCT                                                                                      \
    "sacct", "--allusers", "--allocations", "--duplicates", "--noheader", "--parsable2",           \
        "--format", "JobID,State,Start,End,NodeList"
#define SQUEUE "squeue", "--all", "--noheader", "--states=all", "--format", "%i|%T|%S|%e|%N"

enum field { ID, STATE, START, END, NODES, FIELD_COUNT };

void drop_slurm_job(struct slurm_job *job)
{
    free(job->id);
    free(job->state);
    drop_strlist(&job->nodes);
    drop_strlist(&job->shared_with);
    *job = (struct slurm_job){0};
}

/* 0 for "Unknown", "None" and "N/A". */
static int64_t read_time(const char *text)
{
    AUTO(drop_memory) char *zoned = xformat("%sZ", text);
    int64_t utc_ns;
    return time_parse(zoned, &utc_ns) ? utc_ns : 0;
}

/* False unless the line is a job that has started. */
static bool read_run(const char *line, int64_t now_utc_ns, struct slurm_job *run)
{
    AUTO(drop_strlist) struct strlist fields = {0};
    struct error ignored;
    strlist_split(&fields, line, "|");
    if (fields.count != FIELD_COUNT || str_equal(fields.items[STATE], "PENDING") ||
        str_starts(fields.items[NODES], "None ") ||
        hostlist_expand(fields.items[NODES], &run->nodes, &ignored) < 0)
        return false;
    strlist_sort_unique(&run->nodes);
    run->id = xstrdup(fields.items[ID]);
    run->state = xstrndup(fields.items[STATE], strcspn(fields.items[STATE], " "));
    run->start_utc_ns = read_time(fields.items[START]);
    run->end_utc_ns = read_time(fields.items[END]);
    /* For such a job squeue gives the end of its time limit. */
    run->running = !run->end_utc_ns || str_equal(run->state, "RUNNING") ||
                   str_equal(run->state, "SUSPENDED") || str_equal(run->state, "CONFIGURING");
    if (run->running)
        run->end_utc_ns = now_utc_ns;
    return run->start_utc_ns != 0;
}

/* Leaves `out` empty if no line is a run. */
static int take_latest(const char *text, struct slurm_job *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist lines = {0};
    size_t runs = 0;
    strlist_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO(drop_slurm_job) struct slurm_job run = {0};
        if (!read_run(lines.items[i], clock_utc_ns(), &run))
            continue;
        if (out->id && !str_equal(run.id, out->id)) {
            error_set(err, ERR_INPUT, "it is several jobs, such as %s and %s", out->id, run.id);
            return error_hint(err, "name one of them");
        }
        if (run.start_utc_ns >= out->start_utc_ns) {
            struct slurm_job earlier = *out;
            *out = run;
            run = earlier;
        }
        out->earlier_runs = runs++;
    }
    return 0;
}

static bool meet(const struct slurm_job *a, const struct slurm_job *b)
{
    if (a->start_utc_ns >= b->end_utc_ns || b->start_utc_ns >= a->end_utc_ns)
        return false;
    for (size_t i = 0; i < b->nodes.count; i++)
        if (strlist_sorted_has(&a->nodes, b->nodes.items[i]))
            return true;
    return false;
}

static int find_company(struct slurm_job *job, struct error *err)
{
    AUTO(drop_captured) struct captured answer = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    AUTO(drop_memory) char *nodes = hostlist_compress(&job->nodes);
    AUTO(drop_memory) char *from =
        xformat("--starttime=%.19s", time_format(job->start_utc_ns).text);
    AUTO(drop_memory) char *to = xformat("--endtime=%.19s", time_format(job->end_utc_ns).text);
    char *sacct[] = {SACCT, "--nodelist", nodes, from, to, NULL};
    char *squeue[] = {SQUEUE, NULL};
    if (slurm_ask_in_utc(job->accounted ? sacct : squeue, &answer, err) < 0)
        return -1;
    strlist_split(&lines, text_str(&answer.out), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO(drop_slurm_job) struct slurm_job other = {0};
        if (read_run(lines.items[i], clock_utc_ns(), &other) && !str_equal(other.id, job->id) &&
            meet(job, &other))
            strlist_add(&job->shared_with, other.id);
    }
    strlist_sort_unique(&job->shared_with);
    return 0;
}

static int find(char *id, struct slurm_job *out, struct error *err)
{
    AUTO(drop_captured) struct captured past = {0};
    AUTO(drop_captured) struct captured queued = {0};
    bool has_accounting = slurm_ask_in_utc((char *[]){SACCT, "--jobs", id, NULL}, &past, err) == 0;
    if (has_accounting && take_latest(text_str(&past.out), out, err) < 0)
        return -1;
    out->accounted = out->id != NULL;
    if (out->id)
        return find_company(out, err);
    if (slurm_ask_in_utc((char *[]){SQUEUE, "--jobs", id, NULL}, &queued, err) < 0 &&
        !strstr(text_str(&queued.err), "Invalid job id"))
        return -1;
    if (take_latest(text_str(&queued.out), out, err) < 0)
        return -1;
    if (out->id)
        return find_company(out, err);
    if (queued.out.length || (has_accounting && past.out.length))
        return error_set(err, ERR_INPUT, "it has not run");
    error_set(err, ERR_INPUT, "Slurm does not know it%s",
              has_accounting ? "" : "; without sacct, a job is forgotten minutes after its end");
    return error_hint(err, "check the id, or give --node, --from and --to instead");
}

int slurm_job_find(const char *id, struct slurm_job *out, struct error *err)
{
    if (!strspn(id, "0123456789") || id[strspn(id, "0123456789_+")]) {
        error_set(err, ERR_INPUT, "'%.60s' is no job id", id);
        return error_hint(err, "write 1234, or 1234_5 for a task of an array");
    }
    AUTO(drop_memory) char *argument = xstrdup(id);
    return find(argument, out, err) < 0 ? error_wrap(err, "job %s", id) : 0;
}
