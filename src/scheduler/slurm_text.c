#include "scheduler/slurm_text.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum { MOST_GPUS = 1024 };

/* Whether the first `length` bytes of `word` are one of the NULL-terminated `words`. */
static bool among(const char *word, size_t length, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == length && strncmp(word, *words, length) == 0)
            return true;
    return false;
}

static bool mentions(const char *text, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strstr(text, *phrases))
            return true;
    return false;
}

/* Cuts `line` at '|' into at most `count` fields, the last taking the rest. Returns how many. */
static size_t cut_fields(char *line, char **fields, size_t count)
{
    size_t found = 0;
    while (line && found + 1 < count)
        fields[found++] = str_trim(strsep(&line, "|"));
    if (line)
        fields[found++] = str_trim(line);
    return found;
}

enum node_condition slurm_node_condition(const char *state)
{
    /* After slurmctld starts, a node is "unknown" until it reports; a silent one gains a '*'. */
    static const char *const working[] = {"idle",    "allocated", "mixed",   "completing",
                                          "planned", "blocked",   "unknown", NULL};
    static const char *const reserved[] = {"reserved", "maint", NULL};
    static const char *const asleep[] = {
        "powered_down", "powering_down", "powering_up", "power_down", "power_up", "cloud", NULL};
    size_t length = strspn(state, "abcdefghijklmnopqrstuvwxyz_");
    const char *suffix = state + length;
    bool works = among(state, length, working);
    bool is_reserved = among(state, length, reserved);
    bool is_asleep = among(state, length, asleep);
    /* '-' and '+' only say that jobs are coming or going. */
    if (!(works || is_reserved || is_asleep) || suffix[strspn(suffix, "-+$~#%!")])
        return NODE_OUT;
    if (is_reserved || strchr(suffix, '$'))
        return NODE_RESERVED;
    return is_asleep || strpbrk(suffix, "~#%!") ? NODE_ASLEEP : NODE_READY;
}

static char *describe_state(const char *state, const char *reason)
{
    static const struct {
        char suffix;
        const char *meaning;
    } suffixes[] = {
        {'*', "not responding"},  {'~', "powered down"},        {'#', "powering up"},
        {'%', "powering down"},   {'!', "about to power down"}, {'$', "in maintenance"},
        {'@', "about to reboot"}, {'^', "rebooting"},
    };
    struct text words = {0};
    text_add_bytes(&words, state, strcspn(state, "*~#%!$@^-+"));
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strchr(state, suffixes[i].suffix))
            text_format(&words, ", %s", suffixes[i].meaning);
    if (reason[0] && !str_equal(reason, "none") && !str_equal(reason, "(null)"))
        text_format(&words, " (%s)", reason);
    return text_take(&words);
}

unsigned slurm_gpu_count(const char *gres)
{
    unsigned long total = 0;
    while (*gres) {
        size_t length = strcspn(gres, ",(");
        if (str_starts(gres, "gpu") && (length == 3 || gres[3] == ':')) {
            const char *colon = memrchr(gres, ':', length);
            const char *count = colon ? colon + 1 : gres;
            bool counted = strspn(count, "0123456789") == (size_t)(gres + length - count);
            unsigned long each = counted ? strtoul(count, NULL, 10) : 1;
            total += each < MOST_GPUS ? each : MOST_GPUS;
        }
        gres += length;
        if (*gres == '(')
            gres += strcspn(gres, ")");
        gres += *gres != '\0';
    }
    return (unsigned)(total < MOST_GPUS ? total : MOST_GPUS);
}

int64_t slurm_time_limit_ns(const char *text)
{
    double days = 0;
    double seconds = 0;
    while (isdigit((unsigned char)*text)) {
        char *end;
        double number = (double)strtoul(text, &end, 10);
        if (*end == '-')
            days = number;
        else
            seconds = seconds * 60 + number;
        text = end + (*end != '\0');
    }
    seconds += days * 86400;
    return seconds < 1e9 ? (int64_t)seconds * NS_PER_S : 0;
}

enum {
    NAME,
    PARTITION,
    AVAILABILITY,
    TIME_LIMIT,
    STATE,
    CPUS,
    GRES,
    FEATURES,
    REASON,
    SINFO_FIELDS
};

static void add_sinfo_row(char *const *field, struct inventory *out)
{
    bool is_default = str_ends(field[PARTITION], "*");
    field[PARTITION][strlen(field[PARTITION]) - is_default] = '\0';
    if (!inventory_partition(out, field[PARTITION]))
        *APPEND(out->partitions, out->partition_count) = (struct partition){
            .name = xstrdup(field[PARTITION]),
            .is_default = is_default,
            .up = str_equal(field[AVAILABILITY], "up"),
            .longest_job_ns = slurm_time_limit_ns(field[TIME_LIMIT]),
        };
    struct node *node = APPEND(out->nodes, out->node_count);
    *node = (struct node){
        .name = xstrdup(field[NAME]),
        .cpu_count = (unsigned)strtoul(field[CPUS], NULL, 10),
        .gpu_count = slurm_gpu_count(field[GRES]),
        .condition = slurm_node_condition(field[STATE]),
        .state = describe_state(field[STATE], field[REASON]),
    };
    node->idle = node->condition == NODE_READY && str_starts(field[STATE], "idle");
    strlist_add(&node->partitions, field[PARTITION]);
    if (!str_equal(field[FEATURES], "(null)"))
        strlist_split(&node->features, field[FEATURES], ",");
}

int slurm_read_inventory(const char *text, struct inventory *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *field[SINFO_FIELDS];
        /* A reason can run over several lines, and a partition can have no nodes. */
        if (cut_fields(lines.items[i], field, SINFO_FIELDS) == SINFO_FIELDS && field[NAME][0])
            add_sinfo_row(field, out);
    }
    inventory_settle(out);
    if (out->node_count == 0)
        return error_set(err, ERR_SYSTEM, "sinfo lists no nodes%s%.100s", lines.count ? ": " : "",
                         text);
    return 0;
}

static enum queue_state job_state(const char *state, const char *reason)
{
    static const char *const failed[] = {"FAILED",    "NODE_FAIL",    "OUT_OF_MEMORY",
                                         "BOOT_FAIL", "SPECIAL_EXIT", NULL};
    static const char *const cancelled[] = {"CANCELLED", "PREEMPTED", "DEADLINE", "REVOKED", NULL};
    static const char *const held[] = {"REQUEUE_HOLD", "RESV_DEL_HOLD", NULL};
    static const char *const waiting[] = {"PENDING", "REQUEUED", "REQUEUE_FED", "EXPEDITING", NULL};
    static const char *const hopeless[] = {"PartitionTimeLimit",
                                           "PartitionNodeLimit",
                                           "PartitionConfig",
                                           "BadConstraints",
                                           "InvalidQOS",
                                           "QOSNotAllowed",
                                           "AccountNotAllowed",
                                           "DependencyNeverSatisfied",
                                           "PerJob",
                                           "requeued held",
                                           "JobHoldMaxRequeue",
                                           "QOSMin",
                                           NULL};
    size_t length = strcspn(state, " +"); /* sacct says "CANCELLED by 1000" */
    if (among(state, length, waiting))
        return mentions(reason, hopeless) ? QUEUE_BLOCKED : QUEUE_PENDING;
    /* A state that we do not know counts as running: the job's own record will end the wait. */
    return among(state, length, held)        ? QUEUE_BLOCKED
           : among(state, length, failed)    ? QUEUE_FAILED
           : among(state, length, cancelled) ? QUEUE_CANCELLED
           : str_equal(state, "TIMEOUT")     ? QUEUE_TIMED_OUT
           : str_equal(state, "COMPLETED")   ? QUEUE_COMPLETED
                                             : QUEUE_RUNNING;
}

void slurm_read_queue(const char *text, struct queue *out)
{
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *field[4];
        size_t count = cut_fields(lines.items[i], field, COUNT_OF(field));
        if (count < 3)
            continue;
        const char *reason = count == 4 && !str_equal(field[3], "None") ? field[3] : "";
        *APPEND(out->entries, out->count) = (struct queue_entry){
            .id = xstrdup(field[0]),
            .token = xstrdup(field[2]),
            .state = job_state(field[1], reason),
            .detail = xformat("%s%s%s", field[1], reason[0] ? ", " : "", reason),
        };
    }
}

enum submit_outcome slurm_submit_failure(const char *message)
{
    static const char *const lost[] = {"Socket timed out",
                                       "Zero Bytes were transmitted",
                                       "(send failure)",
                                       "(receive failure)",
                                       "(shutdown failure)",
                                       "Unexpected message",
                                       NULL};
    static const char *const busy[] = {
        "(connect failure)", "standby mode",       "Rate limit exceeded",     "MaxSubmit",
        "GrpSubmit",         "temporarily unable", "temporarily unavailable", NULL};
    return mentions(message, lost)   ? SUBMIT_UNKNOWN
           : mentions(message, busy) ? SUBMIT_LATER
                                     : SUBMIT_REFUSED;
}
