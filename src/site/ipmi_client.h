/* Talking to a BMC over the LAN through another program: FreeIPMI's tools, or ipmitool. */
#pragma once

#include "base/capture.h"
#include "site/credentials.h"

enum ipmi_privilege { IPMI_USER, IPMI_OPERATOR, IPMI_ADMIN };

/* What BMCs differ in. Whatever is not `fixed` starts low and moves on when the BMC refuses it. */
struct ipmi_terms {
    enum ipmi_privilege privilege;
    int64_t cipher_suite;
    bool privilege_fixed, cipher_suite_fixed;
    bool privilege_at_open; /* FreeIPMI's work-around "opensesspriv" */
};

struct ipmi_link {
    const struct ipmi_client *client;
    const char *host;
    int64_t port;
    struct ipmi_terms *terms;
    const struct credentials *credentials;
    int64_t timeout_ns;
};

enum ipmi_task {
    IPMI_READ_DCMI,    /* Get Power Reading, raw */
    IPMI_SAVE_SENSORS, /* the BMC's description of its sensors, to the file `sensors_path` */
    IPMI_LIST_SENSORS, /* these two read that description from `sensors_path` */
    IPMI_READ_SENSORS, /* those in `keys` */
};

struct ipmi_job {
    enum ipmi_task task;
    const char *sensors_path;
    int sensors_fd; /* is given to the program as IPMI_SENSORS_PATH, unless it is 0 */
    const struct strlist *keys;
};
#define IPMI_SENSORS_PATH "/dev/fd/9"

/* Why a program failed. */
enum ipmi_trouble {
    IPMI_FINE,
    IPMI_NO_ANSWER,
    IPMI_BAD_LOGIN,
    IPMI_BAD_CIPHER,
    IPMI_PRIVILEGE_REFUSED, /* the account may not have that much */
    IPMI_PRIVILEGE_TOO_LOW, /* the command needs more */
    IPMI_NO_DCMI,
};

struct ipmi_symptom {
    const char *words; /* in what the program printed */
    enum ipmi_trouble trouble;
};

struct ipmi_client {
    const char *name;
    const char *dcmi_program, *sensor_program;
    /* Adds the arguments after the program's name. */
    void (*add_arguments)(const struct ipmi_link *link, const struct ipmi_job *job,
                          struct strlist *argv);
    /* Adds what the program reads its secrets from, which it finds at /dev/stdin. */
    void (*add_secrets)(const struct credentials *credentials, struct text *out);
    const struct ipmi_symptom *symptoms; /* the first that fits counts; NULL words end them */
    const char *dcmi_prefix;             /* before the bytes of a reply that succeeded */
    /* In a sensor's comma-separated line. The value and the unit follow the name. */
    size_t key_column, name_column;
    const char *watts;
};
extern const struct ipmi_client freeipmi_client, ipmitool_client;

/* The program's path, for the caller to free, or NULL if it is not installed. */
char *ipmi_find_program(const char *name);
/* Runs the job, and gives its standard output. No password is put in an argument, the environment
 * or a file, nor in an error. A program that overruns its time is killed. */
MUST_CHECK int ipmi_run(const struct ipmi_link *link, const struct ipmi_job *job, struct text *out,
                        struct error *err);
