#include "sweep/readout_filter.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

enum { VALUES_LISTED = 12 };

int readout_filter_open(const struct sheet *sheet, const struct strlist *where,
                        struct readout_filter *out, struct error *err)
{
    for (size_t i = 0; i < where->count; i++) {
        const char *sign = strchr(where->items[i], '=');
        if (!sign || sign == where->items[i] || strchr("!<>", sign[-1])) {
            error_set(err, ERR_INPUT, "--where '%s' is not COLUMN=VALUE", where->items[i]);
            return error_hint(err, "write it as in --where batch=32; repeat it for more values");
        }
        AUTO(drop_memory) char *name = xstrndup(where->items[i], (size_t)(sign - where->items[i]));
        int column = sheet_require(sheet, name, err);
        if (column < 0)
            return error_wrap(err, "--where");
        *APPEND(out->terms, out->count) =
            (struct filter_term){(size_t)column, .value = sign + 1 + strspn(sign + 1, " ")};
    }
    return 0;
}

void drop_readout_filter(struct readout_filter *filter)
{
    for (size_t i = 0; i < filter->count; i++)
        drop_strlist(&filter->terms[i].seen);
    free(filter->terms);
}

/* A spreadsheet may have turned 32 into 32.0 or 32,0, and 1024 into 1,024. */
static bool matches(const char *cell, const char *value)
{
    struct cell_number found, wanted;
    if (strcasecmp(cell, value) == 0)
        return true;
    return cell_read_number(cell, &found) && cell_read_number(value, &wanted) &&
           str_equal(found.unit, wanted.unit) &&
           (found.with_point == wanted.with_point ||
            (isnan(found.with_point) && found.with_comma == wanted.with_point));
}

bool readout_filter_passes(struct readout_filter *filter, const struct sheet *sheet,
                           const bool *excused)
{
    bool passes = true;
    for (size_t i = 0; i < filter->count; i++) {
        struct filter_term *term = &filter->terms[i];
        const char *cell = sheet->cells[term->column];
        term->met |= matches(cell, term->value);
        if (term->seen.count <= VALUES_LISTED)
            strlist_add_new(&term->seen, cell);
        bool any = excused && excused[term->column];
        for (size_t j = 0; j < filter->count; j++)
            any |= filter->terms[j].column == term->column && matches(cell, filter->terms[j].value);
        passes &= any;
    }
    return passes;
}

int readout_filter_check(const struct readout_filter *filter, const struct sheet *sheet,
                         struct error *err)
{
    for (size_t i = 0; i < filter->count; i++) {
        const struct filter_term *term = &filter->terms[i];
        if (term->met || term->seen.count == 0)
            continue;
        AUTO(drop_memory) char *list = strlist_join(&term->seen, ", ");
        error_set(err, ERR_INPUT, "%s: no row has '%s' in column '%s'", sheet->path, term->value,
                  sheet->columns[term->column].header);
        return error_hint(err, "give --where one of: %.200s%s", list,
                          term->seen.count > VALUES_LISTED ? ", ..." : "");
    }
    return 0;
}
