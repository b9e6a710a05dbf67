/* Slurm, through its commands. It needs no accounting: sacct is asked only how a job ended. */
#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/suggest.h"
#include "scheduler/slurm_call.h"
#include "scheduler/slurm_submit.h"
#include "scheduler/slurm_text.h"

enum { IDS_PER_COMMAND = 500 };

/* The word after `key` in scontrol's output, or NULL. The caller frees it. */
static char *word_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    if (!at)
        return NULL;
    at += strlen(key);
    at += strspn(at, " =");
    return xstrndup(at, strcspn(at, " \n"));
}

static int slurm_cluster_name(char **name, struct error *err)
{
    AUTO(drop_captured) struct captured answer = {0};
    if (slurm_ask((char *[]){"scontrol", "show", "config", NULL}, &answer, err) < 0)
        return -1;
    *name = word_after(text_str(&answer.out), "\nClusterName");
    if (*name)
        return 0;
    error_set(err, ERR_SYSTEM, "scontrol gives no ClusterName");
    return error_hint(err, "set \"cluster\" in the plan");
}

static int slurm_inventory(bool hidden_too, struct inventory *out, struct error *err)
{
    AUTO(drop_captured) struct captured answer = {0};
    char *argv[] = {"sinfo",    "--noheader", "--Node",
                    "--format", SINFO_FORMAT, hidden_too ? "--all" : NULL,
                    NULL};
    return slurm_ask(argv, &answer, err) < 0
               ? -1
               : slurm_read_inventory(text_str(&answer.out), out, err);
}

static int slurm_reservation_nodes(const char *reservation, struct strlist *nodes,
                                   struct error *err)
{
    AUTO(drop_captured) struct captured answer = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    AUTO(drop_strlist) struct strlist known = {0};
    if (slurm_ask((char *[]){"scontrol", "--oneliner", "show", "reservation", NULL}, &answer, err) <
        0)
        return -1;
    strlist_split(&lines, text_str(&answer.out), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *end = strstr(lines.items[i], " StartTime=");
        if (!end || !str_starts(lines.items[i], "ReservationName="))
            continue;
        const char *name = lines.items[i] + strlen("ReservationName=");
        strlist_adopt(&known, xstrndup(name, (size_t)(end - name)));
        if (!str_equal(known.items[known.count - 1], reservation))
            continue;
        AUTO(drop_memory) char *list = word_after(end, " Nodes");
        if (!list || str_equal(list, "(null)"))
            return error_set(err, ERR_INPUT, "the reservation '%s' holds no nodes", reservation);
        int status = hostlist_expand(list, nodes, err);
        strlist_sort_unique(nodes);
        return status;
    }
    return error_unknown(err, "reservation", reservation, &known);
}

static int slurm_check_extra_arg(const char *arg, struct error *err)
{
    static const struct {
        const char *name, *letter, *instead;
    } ours[] = {
        {"--partition", "-p", "\"partitions\""},
        {"--nodelist", "-w", "\"nodes\""},
        {"--nodefile", "-F", "\"nodes\""},
        {"--exclude", "-x", "\"exclude\""},
        {"--reservation", NULL, "\"reservation\""},
        {"--nodes", "-N", "a benchmark's \"per\""},
        {"--ntasks", "-n", "a benchmark's \"tasks\""},
        {"--ntasks-per-node", NULL, "a benchmark's \"tasks\""},
        {"--export", NULL, "a benchmark's \"env\""},
        {"--job-name", "-J", NULL},
        {"--output", "-o", NULL},
        {"--error", "-e", NULL},
        {"--chdir", "-D", NULL},
        {"--array", "-a", NULL},
        {"--wait", "-W", NULL},
        {"--quiet", "-Q", NULL},
        {"--wrap", NULL, NULL},
        {"--clusters", "-M", NULL},
        {"--test-only", NULL, NULL},
        {"--oversubscribe", "-s", NULL},
    };
    size_t length = strcspn(arg, "= ");
    if (arg[0] != '-' || arg[length] == ' ' || str_equal(arg, "--") || !arg[1]) {
        error_set(err, ERR_INPUT, "'%s' is not one whole option", arg);
        return error_hint(err, "write each option and its value as one item: \"--mail-type=FAIL\"");
    }
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        bool named = strlen(ours[i].name) == length && str_starts(arg, ours[i].name);
        if (!named && !(ours[i].letter && str_starts(arg, ours[i].letter)))
            continue;
        error_set(err, ERR_INPUT, "%s would get in the way of placing and tracking jobs",
                  ours[i].name);
        return ours[i].instead ? error_hint(err, "use %s instead", ours[i].instead)
                               : error_hint(err, "leave it out");
    }
    return 0;
}

static int slurm_queue(struct scheduler *self, struct queue *out, struct error *err)
{
    (void)self;
    AUTO(drop_captured) struct captured answer = {0};
    char *argv[] = {"squeue",       "--me",     "--noheader",  "--all",
                    "--states=all", "--format", SQUEUE_FORMAT, NULL};
    if (slurm_ask(argv, &answer, err) < 0)
        return -1;
    slurm_read_queue(text_str(&answer.out), out);
    return 0;
}

/* Runs `words` with a comma-separated list of ids after them, as often as it takes. */
static int ask_about_jobs(const char *words, const struct strlist *ids, struct text *out,
                          struct error *err)
{
    for (size_t first = 0; first < ids->count; first += IDS_PER_COMMAND) {
        size_t left = ids->count - first;
        struct strlist some = {.items = ids->items + first,
                               .count = left < IDS_PER_COMMAND ? left : IDS_PER_COMMAND};
        AUTO(drop_strlist) struct strlist argv = {0};
        AUTO(drop_captured) struct captured answer = {0};
        strlist_split(&argv, words, " ");
        strlist_adopt(&argv, strlist_join(&some, ","));
        if (slurm_ask(argv.items, &answer, err) < 0)
            return -1;
        text_add(out, text_str(&answer.out));
    }
    return 0;
}

static int slurm_history(const struct strlist *ids, struct queue *out, struct error *err)
{
    AUTO(drop_text) struct text rows = {0};
    if (ask_about_jobs("sacct --allocations --noheader --parsable2 --format " SACCT_FORMAT
                       " --jobs",
                       ids, &rows, err) < 0)
        return -1;
    slurm_read_queue(text_str(&rows), out);
    return 0;
}

static int slurm_cancel(struct scheduler *self, const struct strlist *ids, struct error *err)
{
    (void)self;
    AUTO(drop_text) struct text ignored = {0};
    return ask_about_jobs("scancel --quiet", ids, &ignored, err);
}

const struct scheduler_ops slurm_scheduler = {
    .name = "slurm",
    .first_poll_ns = 2 * NS_PER_S,
    .slowest_poll_ns = 30 * NS_PER_S,
    .cluster_name = slurm_cluster_name,
    .inventory = slurm_inventory,
    .reservation_nodes = slurm_reservation_nodes,
    .check_extra_arg = slurm_check_extra_arg,
    .command_line = slurm_command_line,
    .submit = slurm_submit,
    .await_submit = slurm_await_submit,
    .recall = slurm_recall,
    .queue = slurm_queue,
    .history = slurm_history,
    .cancel = slurm_cancel,
};
