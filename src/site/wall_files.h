/* Telling from the recording's files, without parsing them, whether a join may have changed. */
#pragma once

#include "site/reading.h"

/* Each continues `hash`, and leaves it as it is if there is no such file. */

/* With the files of readings that overlap the period. */
uint64_t wall_hash_readings(uint64_t hash, const char *workspace_folder, struct period period);
/* The same, but what a recorder adds to the current hour's file of later times changes nothing. */
uint64_t wall_hash_readings_at(uint64_t hash, const char *workspace_folder, struct period period,
                               int64_t now_utc_ns);
/* With the copies of the site that have held up to that moment. */
uint64_t wall_hash_sites(uint64_t hash, const char *workspace_folder, int64_t utc_ns);
/* When the file that holds that moment's readings was last written; 0 if there is none. */
int64_t wall_written_utc_ns(const char *workspace_folder, int64_t utc_ns);
