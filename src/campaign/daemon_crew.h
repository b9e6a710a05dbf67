/* What the daemon's parts share: its log, and the commands that it runs as children. Campaigns and
 * analyses run there, so that their memory, and any crash, ends with them. */
#pragma once

#include <sys/types.h>

#include "base/json.h"
#include "store/workspace.h"

/* As in cli/command.h. */
enum { CHILD_FINDING = 1, CHILD_BAD_INPUT, CHILD_UNFINISHED };

struct crew {
    const struct workspace *workspace;
    char *program;
    bool once; /* do what is due now, and wait for nothing else */
    /* Gets each event: "time", "event", "plan", "campaign", "message" and the event's own keys. */
    void (*log)(const json_t *event);
    int status; /* the highest exit status so far */
};

/* `plan`, `campaign` and `more`, an object that is taken over, may be NULL. */
PRINTF(6, 7)
void crew_log(const struct crew *crew, const char *event, const char *plan, const char *campaign,
              json_t *more, const char *format, ...);
/* Logs an "error" event, and counts the work as unfinished. */
void crew_log_error(struct crew *crew, const char *plan, const struct error *cause);
void crew_note_status(struct crew *crew, int status);

/* Starts as {0}. */
struct errand {
    pid_t pid;     /* 0 if none runs */
    int answer_fd; /* 0 if there is none */
};

/* Starts the command `words`, which end with NULL, on the workspace. It shares our standard error,
 * and gets SIGTERM if we die. Its JSON answer is kept only if `answered`. */
MUST_CHECK int errand_start(const struct crew *crew, const char *const *words, bool answered,
                            struct errand *errand, struct error *err);
/* True, once, with waitpid's `*status`, if it has ended. */
MUST_CHECK bool errand_ended(struct errand *errand, int *status);
/* For the caller to release; NULL if it gave none. */
json_t *errand_take_answer(struct errand *errand);
/* Ends it, if it still runs. */
void drop_errand(struct errand *errand);

/* Holds a plan, or if not NULL the `copy` of it, against the cluster as a dry run does. It blocks.
 * ERR_INPUT means that the plan is at fault; another kind, that the scheduler could not say. */
MUST_CHECK int crew_vet(const struct crew *crew, const char *path, const char *copy,
                        struct error *err);
