/* The checks behind health_look(). They may block for ever. */
#pragma once

#include "job/health.h"

/* Writes each check to `fd` as a line of JSON, as soon as it is made. */
void health_run_checks(const struct health_request *request, int64_t limit_ns, int fd);
