/* A file in a job's folder that tells what became of handing the job over, even if whoever did so
 * was killed. The command itself writes it, and holds a lock on it for as long as it lives. */
#pragma once

#include "base/capture.h"

enum receipt_kind {
    RECEIPT_OF_COMMAND, /* its output and exit status are kept */
    RECEIPT_OF_JOB,     /* it runs as the process that is started, and nothing of it is kept */
};

/* Starts as {0}. */
struct receipt {
    bool underway; /* the command is running, or is about to */
    bool unused;   /* it is certain that the command never ran, and never will */
    bool ended;    /* `answer` has its status */
    pid_t pid;     /* 0 if it is unknown */
    struct captured answer;
};

/* As process_start(), in a session of its own. It sets the streams, and replaces an old receipt. */
MUST_CHECK int receipt_start(const char *folder, enum receipt_kind kind, struct spawn spawn,
                             pid_t *pid, struct error *err);
/* What cannot be found out is left false. */
void receipt_read(const char *folder, struct receipt *out);
void drop_receipt(struct receipt *receipt);
/* Ends the command if it is underway on this host: SIGTERM, and SIGKILL after `grace_ns`. */
void receipt_stop(const char *folder, int64_t grace_ns);
