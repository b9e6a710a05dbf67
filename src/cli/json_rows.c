#include "cli/json_rows.h"

#include <string.h>

#include "base/text.h"
#include "cli/simulated_notice.h"

/* A line break inside a JSON string is escaped, so each one here starts a line of the layout. */
static void print_indented(const json_t *row, FILE *out)
{
    AUTO(drop_memory) char *text = json_pretty(row);
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        fputs("\n    ", out);
        fwrite(line, 1, (size_t)(end - line), out);
    }
}

void json_rows_print(const json_t *answer, const char *key, size_t count, json_row_maker *make,
                     const void *context, FILE *out)
{
    AUTO(drop_json) json_t *marked = simulated_mark(answer);
    AUTO(drop_memory) char *text = json_pretty(marked);
    AUTO(drop_memory) char *opening = xformat("\n  \"%s\": [", key);
    const char *found = strstr(text, opening);
    const char *rest = found ? found + strlen(opening) : text;
    bool any = false;
    fwrite(text, 1, (size_t)(rest - text), out);
    for (size_t i = 0; found && i < count; i++) {
        AUTO(drop_json) json_t *row = json_object();
        if (!make(context, i, row))
            continue;
        fputs(any ? "," : "", out);
        print_indented(row, out);
        any = true;
    }
    fputs(any ? "\n  " : "", out);
    fputs(rest, out);
}
