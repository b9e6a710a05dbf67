/* The node's record of who has which knob, and of what was there before: a file for each knob and
 * device, which anyone may read. Like the settings themselves, it is gone after a reboot. */
#pragma once

#include "knob/backend.h"

#define JOURNAL_FOLDER "run/rackdyno"

struct party {
    char token[17];   /* see owner.h; "" for whoever ran `knob set` */
    char purpose[41]; /* "sweep" */
    char job[24];     /* the Slurm job with which a setting that was left ends, or "" */
    int64_t pid, uid, since_utc_ns;
};

struct entry {
    const struct knob *knob;
    struct gpu gpu;      /* of a GPU's knob: its vendor, UUID, address and index */
    json_t *saved;       /* the back end's */
    double min, max;     /* the range at first; some devices show less of it once they are set */
    double value;        /* in force or about to be; NaN while the device is as it was found */
    double restore_mhz;  /* what stands for the old GPU clock, or NaN */
    struct party holder; /* nobody, if it has no token */
    double left_value;   /* what `knob set` left, or NaN */
    struct party setter;
};

enum entry_state { ENTRY_HELD, ENTRY_ABANDONED, ENTRY_LEFT };

struct entry_key {
    char text[128];
};

void drop_entry(struct entry *entry);
/* NULL for a CPU knob. */
const struct gpu *entry_gpu(const struct entry *entry);
/* Not for the holder to call: see owner_alive(). */
enum entry_state entry_state(const struct host *host, const struct entry *entry);
/* {knob, gpu, uuid, value, state, purpose, pid, uid, since}, for the caller to release. */
NEVER_NULL json_t *entry_describe(const struct entry *entry, enum entry_state state);
/* Fills `err` with who has the knob, and what to do about it. Returns -1. */
int entry_refuse(const struct entry *entry, enum entry_state state, struct error *err);

struct entry_key knob_journal_key(const struct knob *knob, const struct gpu *gpu);
/* Adds the key of each entry. */
void knob_journal_list(const struct host *host, struct strlist *keys);
/* 1 if there is an entry, 0 if not, or -1. */
MUST_CHECK int knob_journal_read(const struct host *host, const char *key, struct entry *out,
                                 struct error *err);

/* The rest is for rackdyno-knob. */

/* Makes the folder. Fails if others could write to it. */
MUST_CHECK int knob_journal_prepare(const struct host *host, struct error *err);
/* A descriptor that keeps others off the entry and its device until it is closed, or -1. */
MUST_CHECK int knob_journal_lock(const struct host *host, const char *key, struct error *err);
MUST_CHECK int knob_journal_write(const struct host *host, const struct entry *entry,
                                  struct error *err);
void knob_journal_remove(const struct host *host, const char *key);
