/* How to call FreeIPMI's tools, and what they say. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "site/ipmi_client.h"

static void add_arguments(const struct ipmi_link *link, const struct ipmi_job *job,
                          struct strlist *argv)
{
    static const char *const privileges[] = {"USER", "OPERATOR", "ADMIN"};
    const struct ipmi_terms *terms = link->terms;
    bool is_ipv6 = strchr(link->host, ':');
    int64_t timeout_ms = link->timeout_ns / NS_PER_MS + 3;
    strlist_split(argv, "--config-file=/dev/stdin --driver-type=LAN_2_0", " ");
    strlist_adopt(argv, xformat("--hostname=%s%s%s:%" PRId64, is_ipv6 ? "[" : "", link->host,
                                is_ipv6 ? "]" : "", link->port));
    strlist_adopt(argv, xformat("--privilege-level=%s", privileges[terms->privilege]));
    strlist_adopt(argv, xformat("--cipher-suite-id=%" PRId64, terms->cipher_suite));
    strlist_adopt(argv, xformat("--session-timeout=%" PRId64, timeout_ms));
    strlist_adopt(argv, xformat("--retransmission-timeout=%" PRId64,
                                timeout_ms < 3000 ? timeout_ms / 3 : 1000));
    if (terms->privilege_at_open)
        strlist_add(argv, "--workaround-flags=opensesspriv");
    if (job->task == IPMI_READ_DCMI) {
        strlist_split(argv, "00 2c 02 dc 01 00 00", " ");
        return;
    }
    strlist_split(argv, "--quiet-cache --comma-separated-output --no-header-output", " ");
    strlist_add(argv, "--no-sensor-type-output");
    strlist_adopt(argv, xformat("--sdr-cache-file=%s", job->sensors_path));
    if (job->task == IPMI_SAVE_SENSORS) {
        /* It saves them as a side effect, so this keeps it from also reading them all. */
        strlist_add(argv, "--sensor-types=Battery");
    } else if (job->task == IPMI_READ_SENSORS) {
        AUTO(drop_memory) char *records = strlist_join(job->keys, ",");
        strlist_adopt(argv, xformat("--record-ids=%s", records));
    }
}

static void add_setting(struct text *out, const char *name, const char *value)
{
    text_format(out, "%s \"", name);
    for (; *value; value++)
        text_format(out, "%s%c", strchr("\"#\\", *value) ? "\\" : "", *value);
    text_add(out, "\"\n");
}

static void add_secrets(const struct credentials *credentials, struct text *out)
{
    add_setting(out, "username", credentials->user);
    add_setting(out, "password", credentials->password);
}

static const struct ipmi_symptom symptoms[] = {
    {"password invalid", IPMI_BAD_LOGIN},
    {"username invalid", IPMI_BAD_LOGIN},
    {"k_g invalid", IPMI_BAD_LOGIN},
    /* Some BMCs meet a wrong password with silence. */
    {"password verification timeout", IPMI_BAD_LOGIN},
    {"connection timeout", IPMI_NO_ANSWER},
    {"session timeout", IPMI_NO_ANSWER},
    {"cipher suite id unavailable", IPMI_BAD_CIPHER},
    /* Its words when the BMC names the algorithm that it lacks. */
    {"ipmi_ctx_open_outofband_2_0: internal IPMI error", IPMI_BAD_CIPHER},
    {"privilege level cannot be obtained", IPMI_PRIVILEGE_REFUSED},
    {"privilege level insufficient", IPMI_PRIVILEGE_TOO_LOW},
    {"rcvd: 02 D4", IPMI_PRIVILEGE_TOO_LOW},
    {"rcvd: 02 C1", IPMI_NO_DCMI},
    {0},
};

const struct ipmi_client freeipmi_client = {
    .name = "freeipmi",
    .dcmi_program = "ipmi-raw",
    .sensor_program = "ipmi-sensors",
    .add_arguments = add_arguments,
    .add_secrets = add_secrets,
    .symptoms = symptoms,
    .dcmi_prefix = "rcvd: 02 00",
    .key_column = 0,
    .name_column = 1,
    .watts = "W",
};
