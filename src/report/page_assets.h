/* The contents of ECharts and of web/, which cmake/web.cmake puts into the program. */
#pragma once

/* Each is in the order of loading, and ends with NULL. */
extern const char *const page_scripts[];
extern const char *const page_styles[];
