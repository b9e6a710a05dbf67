#include "job/muster.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "base/quantity.h"

/* All the nodes look for one file, so each looks less often when there are more. */
#define POLL_NS (100 * NS_PER_MS)
#define POLL_PER_NODE_NS (500 * NS_PER_US)
/* The last node to come normally sees all the names. Counting again is for when two come at once.
 */
enum { POLLS_BETWEEN_COUNTS = 20 };

struct meeting_place {
    const struct pacing *pacing;
    size_t expected; /* nodes */
    int64_t poll_ns;
    char *folder, *ready_folder, *order_path;
};

static void drop_place(struct meeting_place *place)
{
    free(place->folder);
    free(place->ready_folder);
    free(place->order_path);
}

void drop_muster(struct muster *muster)
{
    free(muster->remark);
    *muster = (struct muster){0};
}

static int sign_in(const struct meeting_place *place, const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->nodes.count; i++) {
        AUTO(drop_memory) char *path = path_join(place->ready_folder, job->nodes.items[i]);
        if (folder_make(path, err) < 0)
            return -1;
    }
    return 0;
}

/* Opening the folder makes an NFS client check what it has cached about the files in it. */
static bool order_is_given(const struct meeting_place *place)
{
    AUTO(drop_fd) int fd = open(place->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && file_exists(place->order_path);
}

/* Of several that give it at once, the first holds. */
static int give_order(const struct meeting_place *place, const struct strlist *ready,
                      struct error *err)
{
    AUTO(drop_json) json_t *order = json_document();
    json_put_time(order, "time", clock_utc_ns() + 5 * place->poll_ns);
    json_put_integer(order, "expected", (int64_t)place->expected);
    json_object_set_new(order, "nodes", json_from_strlist(ready));
    AUTO(drop_memory) char *text = json_pretty(order);
    return file_commit_new(place->order_path, text, strlen(text), err);
}

static int await_order(const struct meeting_place *place, struct error *err)
{
    int64_t give_up_ns = clock_mono_ns() + place->pacing->wait_ns;
    for (size_t polls = 0; !interrupt_signal() && !order_is_given(place); polls++) {
        AUTO(drop_strlist) struct strlist ready = {0};
        bool overdue = clock_mono_ns() >= give_up_ns;
        if ((overdue || polls % POLLS_BETWEEN_COUNTS == 0) &&
            folder_list(place->ready_folder, &ready, err) < 0)
            return -1;
        if (overdue || (place->expected && ready.count >= place->expected))
            return give_order(place, &ready, err);
        clock_sleep_ns(place->poll_ns);
    }
    return 0;
}

/* Nodes that come late may come in a crowd, so they form a ramp of their own, after the first. */
static int join_late(const struct meeting_place *place, size_t punctual, int64_t first_mono_ns,
                     struct muster *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist ready = {0};
    if (folder_list(place->ready_folder, &ready, err) < 0)
        return -1;
    int64_t free_ns =
        first_mono_ns + pacing_delay_ns(place->pacing, punctual - 1) + place->pacing->every_ns;
    int64_t now_ns = clock_mono_ns();
    out->delay_ns =
        pacing_delay_ns(place->pacing, ready.count > punctual ? ready.count - punctual - 1 : 0);
    out->start_mono_ns = (now_ns > free_ns ? now_ns : free_ns) + out->delay_ns;
    out->remark = xformat("it came too late for the common start, which waited for %s",
                          format_duration(place->pacing->wait_ns).text);
    return 0;
}

static int obey(const struct meeting_place *place, const struct job *job, struct muster *out,
                struct error *err)
{
    AUTO(drop_json) json_t *order = NULL;
    AUTO(drop_strlist) struct strlist nodes = {0};
    if (json_load_document(place->order_path, 64 * MIB, &order, err) < 0)
        return -1;
    json_get_strlist(order, "nodes", &nodes);
    if (!nodes.count)
        return error_set(err, ERR_INPUT, "'%s' names no node", place->order_path);
    /* A clock that is far out must neither hold this node back nor start it early. */
    int64_t ahead_ns = json_get_time_ns(order, "time") - clock_utc_ns();
    int64_t lead_ns = 5 * place->poll_ns;
    bool astray = ahead_ns > lead_ns + NS_PER_S || ahead_ns < -lead_ns - NS_PER_S;
    size_t rank = 0;
    while (rank < nodes.count && !str_equal(nodes.items[rank], job->nodes.items[0]))
        rank++;
    if (rank == nodes.count)
        return join_late(place, nodes.count,
                         clock_mono_ns() + (ahead_ns < lead_ns ? ahead_ns : lead_ns), out, err);
    out->delay_ns = pacing_delay_ns(place->pacing, rank);
    out->start_mono_ns = clock_mono_ns() + (astray ? lead_ns : ahead_ns) + out->delay_ns;
    out->ramp_left_ns = pacing_delay_ns(place->pacing, nodes.count - 1) - out->delay_ns;
    if (nodes.count < place->expected)
        out->remark =
            xformat("only %zu of %zu nodes started together: the others had not come "
                    "after %s",
                    nodes.count, place->expected, format_duration(place->pacing->wait_ns).text);
    else if (astray)
        out->remark = xstrdup("it may have started out of step: its clock differs from the other "
                              "nodes', or it saw the common start late");
    return 0;
}

int muster_attend(const struct job *job, struct job_run run, struct muster *out, struct error *err)
{
    AUTO(drop_memory) char *name = benchmark_turn_name(run.benchmark);
    AUTO(drop_memory) char *jobs_folder = path_parent(job->folder);
    AUTO(drop_memory) char *campaign_folder = path_parent(jobs_folder);
    AUTO(drop_place) struct meeting_place place = {
        .pacing = &run.benchmark->pacing,
        .expected = job_party(job, run.benchmark),
        .folder = xformat("%s/starts/%s/%d.%d", campaign_folder, name, job->round, run.repeat),
    };
    place.poll_ns = POLL_NS + POLL_PER_NODE_NS * (int64_t)place.expected;
    place.ready_folder = path_join(place.folder, "ready");
    place.order_path = path_join(place.folder, "start.json");
    if (sign_in(&place, job, err) < 0 || await_order(&place, err) < 0)
        return error_wrap(err, "waiting for the other nodes");
    return interrupt_signal() ? 0 : obey(&place, job, out, err);
}
