/* How to call ipmitool, and what it says. */
#include <inttypes.h>

#include "base/clock.h"
#include "site/ipmi_client.h"

static void add_arguments(const struct ipmi_link *link, const struct ipmi_job *job,
                          struct strlist *argv)
{
    static const char *const privileges[] = {"USER", "OPERATOR", "ADMINISTRATOR"};
    /* Only with -v does it tell a wrong password from silence. Without -C it first spends ten
     * seconds on BMCs that do not list their cipher suites. */
    strlist_split(argv, "-I lanplus -v -f /dev/stdin -R 2", " ");
    /* It sends its first request four times, so this wait outlasts our time-out. */
    strlist_adopt(argv, xformat("-N%" PRId64, link->timeout_ns / (4 * NS_PER_S) + 1));
    strlist_adopt(argv, xformat("-H%s", link->host));
    strlist_adopt(argv, xformat("-p%" PRId64, link->port));
    strlist_adopt(argv, xformat("-L%s", privileges[link->terms->privilege]));
    strlist_adopt(argv, xformat("-C%" PRId64, link->terms->cipher_suite));
    /* It takes the user in no other way. */
    strlist_add(argv, "-U");
    strlist_add(argv, link->credentials->user);
    if (job->task == IPMI_READ_DCMI) {
        strlist_split(argv, "raw 0x2c 0x02 0xdc 0x01 0x00 0x00", " ");
    } else if (job->task == IPMI_SAVE_SENSORS) {
        strlist_split(argv, "sdr dump", " ");
        strlist_add(argv, job->sensors_path);
    } else {
        strlist_adopt(argv, xformat("-S%s", job->sensors_path));
        strlist_split(argv, job->task == IPMI_LIST_SENSORS ? "-c sdr list full" : "-c -- sdr get",
                      " ");
        if (job->task == IPMI_READ_SENSORS)
            strlist_add_all(argv, job->keys);
    }
}

static void add_secrets(const struct credentials *credentials, struct text *out)
{
    text_format(out, "%s\n", credentials->password);
}

static const struct ipmi_symptom symptoms[] = {
    {"RAKP 2 HMAC is invalid", IPMI_BAD_LOGIN},
    {"unauthorized name", IPMI_BAD_LOGIN},
    {"invalid integrity check value", IPMI_BAD_LOGIN},
    {"invalid authentication algorithm", IPMI_BAD_CIPHER},
    {"invalid integrity algorithm", IPMI_BAD_CIPHER},
    {"invalid confidentiality algorithm", IPMI_BAD_CIPHER},
    {"no matching cipher suite", IPMI_BAD_CIPHER},
    {"invalid role", IPMI_PRIVILEGE_REFUSED},
    {"unauthorized role", IPMI_PRIVILEGE_REFUSED},
    {"Set Session Privilege Level to", IPMI_PRIVILEGE_REFUSED},
    {"Get Auth Capabilities error", IPMI_NO_ANSWER},
    {"cmd=0x2 rsp=0xd4", IPMI_PRIVILEGE_TOO_LOW},
    {"cmd=0x2 rsp=0xc1", IPMI_NO_DCMI},
    {0},
};

const struct ipmi_client ipmitool_client = {
    .name = "ipmitool",
    .dcmi_program = "ipmitool",
    .sensor_program = "ipmitool",
    .add_arguments = add_arguments,
    .add_secrets = add_secrets,
    .symptoms = symptoms,
    .dcmi_prefix = "",
    .key_column = 0,
    .name_column = 0,
    .watts = "Watts",
};
