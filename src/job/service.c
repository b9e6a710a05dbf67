#include "job/service.h"

#include <string.h>

#include "base/capture.h"
#include "base/env.h"
#include "base/hostlist.h"

enum { REASON_LIMIT = 200 };

static int call(char *const *argv, int64_t limit_ns, struct captured *out, struct error *err)
{
    /* These would hide rows, or send the command to another cluster. */
    static const char *const dropped[] = {"SINFO_", "SQUEUE_", "SCONTROL_", "SLURM_CLUSTERS="};
    AUTO(drop_strlist) struct strlist env = {0};
    env_copy_ours(&env);
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        env_remove(&env, dropped[i]);
    env_set(&env, "LC_ALL", "C");
    if (process_capture((struct spawn){.argv = argv, .env = &env}, limit_ns, out, err) < 0)
        return error_hint(err, "put Slurm's commands on the PATH");
    if (captured_check(out, argv[0], err) < 0)
        return error_hint(err, "check that '%s' works on this host", argv[0]);
    return 0;
}

int service_states(const char *node, int64_t limit_ns, json_t **out, struct error *err)
{
    AUTO(drop_captured) struct captured said = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    AUTO(drop_memory) char *only = node ? xformat("--nodes=%s", node) : NULL;
    char *argv[] = {"sinfo", "--noheader", "--all", "--Node", "--format=%N|%T|%E", only, NULL};
    if (call(argv, limit_ns, &said, err) < 0)
        return -1;
    strlist_split(&lines, text_str(&said.out), "\n");
    *out = json_object();
    for (size_t i = 0; i < lines.count; i++) {
        char *reason = lines.items[i];
        const char *name = strsep(&reason, "|");
        const char *state = strsep(&reason, "|");
        if (!reason)
            continue;
        reason = str_trim(reason);
        json_t *entry = json_object();
        json_put_text(entry, "state", state);
        json_put_text(entry, "reason", reason[0] && !str_equal(reason, "none") ? reason : NULL);
        json_object_set_new(*out, name, entry);
    }
    return 0;
}

const char *service_reason(const json_t *states, const char *node)
{
    return json_get_text(json_object_get(states, node), "reason");
}

size_t service_count_ours(const json_t *states)
{
    size_t count = 0;
    const char *node;
    json_t *entry;
    json_object_foreach ((json_t *)states, node, entry) {
        const char *reason = json_get_text(entry, "reason");
        count +=
            reason && (str_starts(reason, REASON_OF_CHECK) || str_starts(reason, REASON_OF_HEALTH));
    }
    return count;
}

char *service_obstacle(const json_t *states, const char *node)
{
    static const char *const working[] = {"idle",    "mixed",    "allocated", "completing",
                                          "planned", "reserved", "maint"};
    const char *state = json_get_text(json_object_get(states, node), "state");
    if (!state)
        return xstrdup("Slurm does not list it");
    if (service_reason(states, node))
        return xformat("it is %s already (%s)", state, service_reason(states, node));
    /* Draining a node that is being powered or rebooted disturbs Slurm's flags for that. */
    for (size_t i = 0; i < COUNT_OF(working); i++)
        if (str_starts(state, working[i]) && !strpbrk(state, "~#!%@^"))
            return NULL;
    return xformat("it is %s", state);
}

char *service_make_reason(const char *prefix, const char *text)
{
    char *reason = xformat("%s%.*s", prefix, REASON_LIMIT, text);
    char *to = reason;
    for (char *at = reason; *at; at++) {
        if (*at < ' ' || *at > '~' || strchr("\\|", *at))
            *at = '?';
        if (!strchr("\"'`", *at))
            *to++ = *at;
    }
    *to = '\0';
    str_trim(reason);
    return reason;
}

static int update(const char *node, char *state, char *reason, int64_t limit_ns, struct error *err)
{
    AUTO(drop_captured) struct captured said = {0};
    AUTO(drop_memory) char *name = xformat("nodename=%s", node);
    if (host_name_check(node, err) < 0)
        return -1;
    /* To scontrol this word means every node. */
    if (strcasecmp(node, "all") == 0)
        return error_set(err, ERR_INPUT, "'%s' is not one node", node);
    if (call((char *[]){"scontrol", "update", name, state, reason, NULL}, limit_ns, &said, err) ==
        0)
        return 0;
    if (strstr(err->message, "Invalid user") || strstr(err->message, "denied"))
        error_hint(err, "only root, SlurmUser and Slurm's administrators may change a node");
    return -1;
}

int service_drain(const char *node, const char *reason, int64_t limit_ns, struct error *err)
{
    AUTO(drop_memory) char *word = xformat("reason=%s", reason);
    return update(node, "state=drain", word, limit_ns, err) < 0
               ? error_wrap(err, "cannot drain %s", node)
               : 0;
}

int service_undrain(const char *node, int64_t limit_ns, struct error *err)
{
    return update(node, "state=undrain", NULL, limit_ns, err) < 0
               ? error_wrap(err, "cannot resume %s", node)
               : 0;
}

int service_jobs(const char *node, int64_t limit_ns, struct strlist *ids, struct error *err)
{
    AUTO(drop_captured) struct captured said = {0};
    AUTO(drop_memory) char *only = xformat("--nodelist=%s", node);
    char *argv[] = {"squeue", "--noheader", "--all", "--format=%A", "--states=R,S,ST,CF,CG",
                    only,     NULL};
    if (call(argv, limit_ns, &said, err) < 0)
        return -1;
    strlist_split(ids, text_str(&said.out), "\n ");
    return 0;
}
