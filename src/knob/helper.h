/* Starting rackdyno-knob, through sudo if need be, and talking to it. */
#pragma once

#include "base/json.h"
#include "device/host.h"

#define SUDO_REMEDY                                                                                \
    "be root, or have root install the sudo rule for rackdyno-knob and add you to its group "      \
    "(docs/knobs.md)"

/* Starts as {0}. */
struct helper {
    pid_t pid; /* its own, or sudo's */
    int fd;
    bool gone; /* it has ended, or has failed to answer */
    struct text pending;
};

/* False for root, and while RACKDYNO_SYSROOT or RACKDYNO_NVML is set. */
bool helper_needs_sudo(const struct host *host);
/* Whether sudo is needed and worth asking: the program is where the rule names it, and we may run
 * it. Users cannot read the rule itself, and each refusal by sudo is logged as an incident. */
bool helper_rule_installed(const struct host *host);

/* Starts `rackdyno-knob MODE` in a session of its own, and waits for its first words, which it
 * gives for the caller to release. ERR_DENIED means that sudo refused. */
MUST_CHECK int helper_start(const struct host *host, const char *mode, struct helper *out,
                            json_t **greeting, struct error *err);
/* Sends one line. `answer` may be NULL; else the caller releases it. */
MUST_CHECK int helper_ask(struct helper *helper, const char *request, int64_t timeout_ns,
                          json_t **answer, struct error *err);
/* Hangs up, and waits a little for it to end. It is never killed: it may have work to undo. */
void drop_helper(struct helper *helper);
