#include "output/exposition.h"

#include <math.h>
#include <string.h>

static void add_escaped(struct text *out, const char *raw, bool quoted)
{
    AUTO(drop_text) struct text safe = {0};
    text_add_printable(&safe, raw, strlen(raw));
    for (const char *at = text_str(&safe); *at; at++) {
        if (*at == '\n' || *at == '\\' || (quoted && *at == '"'))
            text_add(out, "\\");
        text_add_bytes(out, *at == '\n' ? "n" : at, 1);
    }
}

void exposition_family(struct text *out, const char *name, enum exposition_type type,
                       const char *help)
{
    text_format(out, "# HELP %s ", name);
    add_escaped(out, help, false);
    text_format(out, "\n# TYPE %s %s\n", name, type == EXPOSITION_COUNTER ? "counter" : "gauge");
}

void exposition_sample(struct text *out, const char *name, const char *const *labels, double value)
{
    if (isnan(value))
        return;
    bool opened = false;
    text_add(out, name);
    for (; labels && labels[0]; labels += 2) {
        if (!labels[1])
            continue;
        text_format(out, "%c%s=\"", opened ? ',' : '{', labels[0]);
        add_escaped(out, labels[1], true);
        text_add(out, "\"");
        opened = true;
    }
    text_add(out, opened ? "} " : " ");
    if (isinf(value))
        text_add(out, value > 0 ? "+Inf\n" : "-Inf\n");
    else
        text_format(out, "%.15g\n", value);
}
