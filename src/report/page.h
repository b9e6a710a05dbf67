/* The HTML around the report's data. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* Adds a page that holds `data`, and whose policy lets it run its own scripts and load nothing. */
void page_add(const json_t *data, struct text *html);
