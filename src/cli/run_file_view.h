/* Printing one of a run's files. */
#pragma once

#include "cli/dossier.h"

/* Byte for byte, unless it goes to a terminal or into a JSON answer. */
MUST_CHECK int run_file_show(const struct dossier *dossier, const char *run, const char *name,
                             struct error *err);
