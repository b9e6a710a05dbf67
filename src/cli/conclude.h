/* The one place where a check ends. Each function gives the exit status. */
#pragma once

#include "campaign/campaign.h"
#include "cli/command.h"

/* How to print a verdict. */
struct verdict_form {
    enum format format;
    bool list_all;
    bool silent; /* print none */
};

/* Judges, stores, acts, archives and prints. `missing` runs have no file yet, and keep the campaign
 * open. If it is killed, the campaign either stays open or has its verdict and its actions. */
int conclude(struct campaign *campaign, struct runs *runs, size_t missing,
             const struct verdict_form *form);
/* For a check that is over: catches up the databases and the archive, and prints the verdict. It
 * takes no action on findings, which may be old. */
int conclude_again(const struct campaign *campaign, struct runs *runs,
                   const struct verdict_form *form);
