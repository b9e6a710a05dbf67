/* Opening the store for a command that reads it. */
#pragma once

#include "cli/command.h"
#include "store/duck.h"
#include "store/workspace.h"

/* Opens the workspace that the user named, and its results for reading, brought up to date. */
MUST_CHECK int store_open(const struct invocation *call, struct workspace *workspace,
                          struct duck *duck, struct error *err);
