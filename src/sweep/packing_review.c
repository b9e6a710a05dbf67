#include "sweep/packing_review.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "sweep/packing_setting.h"
#include "sweep/readout_review.h"

#define S_PER_H 3600

/* How far two columns may differ beyond their rounding: if one is the other times a count, and if
 * they may come from different samples. */
#define ARITHMETIC_SLACK 0.002
#define SAMPLING_SLACK 0.02

struct packing_review packing_review_new(const struct packing_sheet *table,
                                         struct strlist *warnings)
{
    return (struct packing_review){table, warnings, json_object(), json_object(),
                                   xcalloc(table->sheet.column_count, sizeof(bool))};
}

void drop_packing_review(struct packing_review *review)
{
    json_decref(review->first_rows);
    json_decref(review->workloads);
    free(review->reported);
}

void packing_review_warn(struct packing_review *review, const char *format, ...)
{
    const struct sheet *sheet = &review->table->sheet;
    struct text sentence = {0};
    va_list args;
    text_format(&sentence, "%s %" PRId64, sheet->place_word, sheet->place);
    va_start(args, format);
    text_vformat(&sentence, format, args);
    va_end(args);
    strlist_adopt(review->warnings, text_take(&sentence));
}

static const char *header_of(const struct packing_review *review, enum packing_role role)
{
    return review->table->sheet.columns[review->table->place[role]].header;
}

char *packing_row_name(const struct packing_row *row)
{
    AUTO(drop_memory) char *setting = packing_setting_name(row->setting);
    return xformat("%s%s%s", row->target ? row->target : "", row->target ? ", " : "", setting);
}

static void check_agreement(struct packing_review *review, const struct packing_cell *cells,
                            struct packing_row *row)
{
    AUTO(drop_memory) char *name = packing_row_name(row);
    enum packing_role used =
        isnan(packing_cell_measured(cells[ROLE_JOB_ENERGY])) ? ROLE_ENERGY : ROLE_JOB_ENERGY;
    double total_j = packing_cell_measured(cells[ROLE_ENERGY]);
    double by_power_j =
        packing_cell_measured(cells[ROLE_POWER]) * packing_cell_measured(cells[ROLE_TIME]);
    double per_job_wh = row->energy_j / row->jobs / S_PER_H;
    if (fabs(total_j / row->energy_j - 1) >
        cells[used].rounding + cells[ROLE_ENERGY].rounding + ARITHMETIC_SLACK)
        packing_review_warn(
            review, " (%s) contradicts itself: '%s' gives %s Wh a job, and '%s', which is used, %s",
            name, header_of(review, ROLE_ENERGY), format_number(total_j / row->jobs / S_PER_H).text,
            header_of(review, used), format_number(per_job_wh).text);
    if (fabs(by_power_j / row->energy_j - 1) > cells[used].rounding + cells[ROLE_POWER].rounding +
                                                   cells[ROLE_TIME].rounding + SAMPLING_SLACK)
        packing_review_warn(
            review,
            " (%s) contradicts itself: '%s' times '%s' gives %s Wh a job, and '%s', which is "
            "used, %s",
            name, header_of(review, ROLE_POWER), header_of(review, ROLE_TIME),
            format_number(by_power_j / row->jobs / S_PER_H).text, header_of(review, used),
            format_number(per_job_wh).text);
    if (row->active_energy_j > row->energy_j) {
        packing_review_warn(
            review, " (%s) contradicts itself: '%s' is more than the whole energy, and is not used",
            name, header_of(review, ROLE_JOB_ACTIVE_ENERGY));
        row->active_energy_j = NAN;
    }
    if (row->job_time_s > row->elapsed_s * (1 + SAMPLING_SLACK + cells[ROLE_JOB_TIME].rounding))
        packing_review_warn(
            review, " (%s) contradicts itself: '%s' is longer than the whole run of %s s", name,
            header_of(review, ROLE_JOB_TIME), format_number(row->elapsed_s).text);
}

/* Rows of one setting are averaged, which is wrong if a column that we do not know sets them apart.
 */
static void check_repeat(struct packing_review *review, const struct packing_row *row)
{
    const struct sheet *sheet = &review->table->sheet;
    AUTO(drop_memory) char *name = packing_row_name(row);
    json_t *first = json_object_get(review->first_rows, name);
    json_t *cells = first ? first : json_put_array(review->first_rows, name);
    for (size_t i = 0; i < sheet->column_count; i++) {
        bool unknown =
            review->table->headers[i].role == ROLE_UNKNOWN && sheet->columns[i].header[0];
        const char *cell = unknown ? sheet->cells[i] : "";
        if (!first) {
            json_array_append_new(cells, json_text(cell));
        } else if (!review->reported[i] &&
                   !str_equal(cell, json_string_value(json_array_get(cells, i)))) {
            review->reported[i] = true;
            packing_review_warn(
                review,
                " is taken for a repeat of %s, although its '%s' differs; choose one value "
                "with --where, or if it is a setting, give --param-column or name it 'param_%s'",
                name, sheet->columns[i].header, sheet->columns[i].name);
        }
    }
}

/* Packings of unlike work cannot be ranked, even if no two rows pass for repeats. */
static void check_workload(struct packing_review *review, const struct packing_row *row)
{
    const struct sheet *sheet = &review->table->sheet;
    for (size_t i = 0; i < sheet->column_count; i++) {
        const char *header = sheet->columns[i].header;
        if (review->table->headers[i].role != ROLE_UNKNOWN || review->reported[i] ||
            cell_is_missing(sheet->cells[i]) || !header_names_workload(header))
            continue;
        AUTO(drop_memory) char *key = xformat("%zu %s", i, row->target ? row->target : "");
        if (!json_object_get(review->workloads, key))
            json_put_text(review->workloads, key, sheet->cells[i]);
        review->reported[i] =
            !cell_names_match(sheet->cells[i], json_get_text(review->workloads, key));
        if (review->reported[i])
            packing_review_warn(
                review,
                " has another '%s' than the rows above, yet all are ranked as the same "
                "work; choose one value with --where",
                header);
    }
}

void packing_review_row(struct packing_review *review, const struct packing_cell *cells,
                        struct packing_row *row)
{
    check_agreement(review, cells, row);
    check_repeat(review, row);
    check_workload(review, row);
}

/* Such a row is most often a server's name that is spelt in two ways. */
void packing_review_idles(struct packing_data *data)
{
    AUTO(drop_json) json_t *busy = json_object();
    for (size_t i = 0; i < data->row_count; i++)
        if (data->rows[i].target)
            json_put_bool(busy, data->rows[i].target, true);
    for (size_t i = 0; i < data->idle_count; i++) {
        const char *target = data->idles[i].target;
        if (!target || json_object_get(busy, target))
            continue;
        json_put_bool(busy, target, false);
        strlist_adopt(&data->warnings,
                      xformat("'%s' has an idle row but no jobs; is it spelt right?", target));
    }
}
