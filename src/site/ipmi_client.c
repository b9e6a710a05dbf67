#include "site/ipmi_client.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "base/quantity.h"

/* A BMC gives its sensors a few bytes at a time. */
#define ALL_SENSORS_NS (60 * NS_PER_S)
enum { LONGEST_USER = 16, LONGEST_PASSWORD = 20, NEWER_CIPHER_SUITE = 17 };

char *ipmi_find_program(const char *name)
{
    AUTO(drop_strlist) struct strlist folders = {0};
    strlist_split(&folders, env_get("PATH") ? env_get("PATH") : "/usr/bin", ":");
    /* FreeIPMI installs there, though it needs no root for the LAN. */
    strlist_split(&folders, "/usr/local/sbin:/usr/sbin", ":");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO(drop_memory) char *path = path_join(folders.items[i], name);
        if (access(path, X_OK) == 0 && !folder_exists(path))
            return TAKE(path);
    }
    return NULL;
}

/* The programs would cut such a secret short, and each try would count against the account. */
static int check_secret(const char *secret, const char *what, size_t longest, struct error *err)
{
    if (!secret) {
        error_set(err, ERR_INPUT, "IPMI needs a %s", what);
        return error_hint(err, "give the meter \"credentials\" with a user and a password");
    }
    if (strlen(secret) > longest || strpbrk(secret, "\t\r\n"))
        return error_set(err, ERR_INPUT,
                         "an IPMI %s has at most %zu bytes, and no tab or line break", what,
                         longest);
    return 0;
}

/* A file in memory has no name, and is gone with the last process that holds it. */
static int write_secrets(const struct ipmi_link *link, int *fd, struct error *err)
{
    if (check_secret(link->credentials->user, "user", LONGEST_USER, err) < 0 ||
        check_secret(link->credentials->password, "password", LONGEST_PASSWORD, err) < 0)
        return -1;
    *fd = memfd_create("ipmi", MFD_CLOEXEC);
    if (*fd < 0)
        return error_from_errno(err, errno, "cannot pass on the password");
    AUTO(drop_text) struct text secrets = {0};
    link->client->add_secrets(link->credentials, &secrets);
    int result = fd_write_all(*fd, secrets.data, secrets.length, err);
    explicit_bzero(secrets.data, secrets.length);
    lseek(*fd, 0, SEEK_SET);
    return result;
}

static int run_once(const struct ipmi_link *link, const struct ipmi_job *job, const char *name,
                    struct captured *out, struct error *err)
{
    AUTO(drop_memory) char *program = ipmi_find_program(name);
    if (!program) {
        error_set(err, ERR_UNAVAILABLE, "'%s' is not installed", name);
        return error_hint(err, "install freeipmi-tools or ipmitool");
    }
    AUTO(drop_fd) int secrets_fd = -1;
    if (write_secrets(link, &secrets_fd, err) < 0)
        return -1;
    AUTO(drop_strlist) struct strlist argv = {0};
    strlist_add(&argv, program);
    link->client->add_arguments(link, job, &argv);
    /* Ours may hold the secrets of every meter. */
    static const char *const passed_on[] = {"PATH", "HOME", "LD_LIBRARY_PATH"};
    AUTO(drop_strlist) struct strlist env = {0};
    env_set(&env, "LC_ALL", "C");
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (env_get(passed_on[i]))
            env_set(&env, passed_on[i], env_get(passed_on[i]));
    struct spawn spawn = {argv.items, &env, .stdin_fd = secrets_fd, .control_fd = job->sensors_fd,
                          .die_with_us = true};
    bool is_slow = job->task == IPMI_SAVE_SENSORS || job->task == IPMI_LIST_SENSORS;
    return process_capture(spawn, link->timeout_ns + (is_slow ? ALL_SENSORS_NS : 0), out, err);
}

static enum ipmi_trouble diagnose(const struct ipmi_client *client, const struct captured *captured)
{
    if (captured->timed_out)
        return IPMI_NO_ANSWER;
    /* ipmitool also grumbles about requests of its own that did not matter. */
    const char *errors = captured->status ? text_str(&captured->err) : "";
    for (const struct ipmi_symptom *symptom = client->symptoms; symptom->words; symptom++)
        if (strstr(errors, symptom->words) || str_starts(text_str(&captured->out), symptom->words))
            return symptom->trouble;
    return IPMI_FINE;
}

/* None of these troubles is a failed login, so trying again cannot lock the account. */
static bool adapt(struct ipmi_terms *terms, enum ipmi_trouble trouble)
{
    if (trouble == IPMI_PRIVILEGE_TOO_LOW && !terms->privilege_fixed &&
        terms->privilege < IPMI_ADMIN)
        terms->privilege++;
    else if (trouble == IPMI_PRIVILEGE_REFUSED && !terms->privilege_at_open)
        terms->privilege_at_open = true;
    else if (trouble == IPMI_BAD_CIPHER && !terms->cipher_suite_fixed &&
             terms->cipher_suite != NEWER_CIPHER_SUITE)
        terms->cipher_suite = NEWER_CIPHER_SUITE;
    else
        return false;
    return true;
}

static int explain(const struct ipmi_link *link, enum ipmi_trouble trouble, struct error *err)
{
    const char *host = link->host;
    switch (trouble) {
    case IPMI_NO_ANSWER:
        error_set(err, ERR_UNAVAILABLE, "%s timed out: no answer on UDP port %" PRId64 " within %s",
                  host, link->port, format_duration(link->timeout_ns).text);
        return error_hint(err, "check that the BMC is up and has IPMI over LAN switched on, or "
                               "raise the meter's \"timeout\"");
    case IPMI_BAD_LOGIN:
        error_set(err, ERR_DENIED, "%s refused the user or the password", host);
        return error_hint(err, "check the meter's credentials, and that the account may use IPMI "
                               "over LAN");
    case IPMI_BAD_CIPHER:
        error_set(err, ERR_UNAVAILABLE, "%s refused cipher suite %" PRId64, host,
                  link->terms->cipher_suite);
        return error_hint(err, "name one that it offers in \"cipher_suite\"");
    case IPMI_NO_DCMI:
        error_set(err, ERR_UNAVAILABLE, "%s has no DCMI power reading", host);
        return error_hint(err, "name its power sensor in \"sensors\"");
    default:
        error_set(err, ERR_DENIED, "%s %s", host,
                  trouble == IPMI_PRIVILEGE_TOO_LOW
                      ? "wants a higher privilege level for this reading"
                      : "does not grant this account the privilege level that the reading needs");
        return error_hint(err, "raise the account's limit, or change \"privilege\"");
    }
}

int ipmi_run(const struct ipmi_link *link, const struct ipmi_job *job, struct text *out,
             struct error *err)
{
    const struct ipmi_client *client = link->client;
    const char *name = job->task == IPMI_READ_DCMI ? client->dcmi_program : client->sensor_program;
    struct ipmi_terms terms = *link->terms;
    struct ipmi_link attempt = *link;
    attempt.terms = &terms;
    for (;;) {
        AUTO(drop_captured) struct captured captured = {0};
        if (run_once(&attempt, job, name, &captured, err) < 0)
            return -1;
        enum ipmi_trouble trouble = diagnose(client, &captured);
        if (adapt(&terms, trouble))
            continue;
        if (trouble != IPMI_FINE)
            return explain(&attempt, trouble, err);
        if (strstr(text_str(&captured.err), link->credentials->password))
            drop_text(&captured.err);
        if (captured_check(&captured, name, err) < 0)
            return -1;
        *link->terms = terms;
        text_add(out, text_str(&captured.out));
        return 0;
    }
}
