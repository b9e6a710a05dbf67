#include "serving/requests.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "table/column.h"

/* Ours, then those of engines' logs and of the traces of Azure, BurstGPT and Mooncake. */
static const char *const arrival_names[] = {
    "arrival_s",  "arrival",  "arrival_time", "arrived_at", "timestamp", "timestamp_s",
    "created_at", "datetime", "date",         "time",       "time_s",    NULL};
static const char *const prompt_names[] = {"prompt_tokens",
                                           "input_tokens",
                                           "context_tokens",
                                           "request_tokens",
                                           "input_length",
                                           "num_prefill_tokens",
                                           NULL};
static const char *const output_names[] = {"output_tokens",
                                           "completion_tokens",
                                           "generated_tokens",
                                           "response_tokens",
                                           "output_length",
                                           "num_decode_tokens",
                                           NULL};

/* No service is this quiet or this long: such numbers are in a smaller unit than the second. */
#define LONGEST_SPAN_S (400 * 86400.0)
#define DOUBTFUL_GAP_S 10.0
/* A bare number from here on is a time since 1970, whose unit its size gives away. */
#define SMALLEST_EPOCH 1e9
/* The years 2000 and 2100, as a spreadsheet numbers days. */
#define FIRST_SERIAL_DAY 36526
#define LAST_SERIAL_DAY 73051

struct arrivals {
    struct number_column numbers;
    struct time_column times;
    enum { ARRIVALS_UNSEEN, ARRIVALS_NUMBERS, ARRIVALS_TIMES } kind;
    int64_t first_utc_ns;
};

static void drop_arrivals(struct arrivals *arrivals)
{
    drop_time_column(&arrivals->times);
}

void drop_requests(struct requests *requests)
{
    free(requests->items);
    drop_strlist(&requests->notes);
    *requests = (struct requests){0};
}

double requests_span_s(const struct requests *requests)
{
    return requests->count
               ? requests->items[requests->count - 1].arrival_s - requests->items[0].arrival_s
               : 0;
}

static int find_column(const struct sheet *sheet, const char *const *names, const char *what,
                       struct error *err)
{
    for (size_t i = 0; names[i]; i++) {
        int index = sheet_find(sheet, names[i], err);
        if (index >= 0 || err->kind != ERR_UNAVAILABLE)
            return index;
    }
    error_set(err, ERR_INPUT, "'%s' has no column for %s", sheet->path, what);
    return error_hint(err, "name the columns arrival_s, prompt_tokens and output_tokens");
}

static int read_arrival(struct arrivals *arrivals, double *out_s, struct error *err)
{
    struct sheet *sheet = arrivals->numbers.sheet;
    size_t index = arrivals->numbers.index;
    *out_s = NAN;
    if (cell_is_missing(sheet->cells[index]))
        return 0;
    if (arrivals->kind == ARRIVALS_UNSEEN) {
        struct cell_number number;
        bool counts = cell_read_number(sheet->cells[index], &number) &&
                      !(fmin(number.with_point, number.with_comma) >= SMALLEST_EPOCH) &&
                      sheet->options.date_order != DATE_SERIAL;
        arrivals->kind = counts ? ARRIVALS_NUMBERS : ARRIVALS_TIMES;
        if (!counts && time_column_open(sheet, index, &arrivals->times, err) < 0)
            return -1;
    }
    if (arrivals->kind == ARRIVALS_NUMBERS)
        return number_column_read(&arrivals->numbers, out_s, err);
    int64_t utc_ns;
    if (time_column_read(&arrivals->times, &utc_ns, err) < 0)
        return -1;
    if (!arrivals->first_utc_ns)
        arrivals->first_utc_ns = utc_ns;
    if (utc_ns)
        *out_s = ns_to_s(utc_ns - arrivals->first_utc_ns);
    return 0;
}

static int read_tokens(struct number_column *column, double *out, struct error *err)
{
    if (number_column_read(column, out, err) < 0)
        return -1;
    if (isnan(*out) || (*out >= 0 && *out <= REQUEST_MOST_TOKENS && *out == floor(*out)))
        return 0;
    const struct sheet *sheet = column->sheet;
    error_set(err, ERR_INPUT, "'%s' in column '%s' is not a count of tokens",
              sheet->cells[column->index], sheet->columns[column->index].header);
    error_hint(err, "give a whole number of at most %d", REQUEST_MOST_TOKENS);
    return sheet_blame(sheet, err);
}

static int read_rows(struct sheet *sheet, struct arrivals *arrivals, struct requests *out,
                     struct error *err)
{
    int prompt_at = find_column(sheet, prompt_names, "the prompts' tokens", err);
    int output_at = prompt_at < 0 ? -1 : find_column(sheet, output_names, "output tokens", err);
    if (output_at < 0)
        return -1;
    struct number_column prompts = number_column(sheet, (size_t)prompt_at, NULL);
    struct number_column outputs = number_column(sheet, (size_t)output_at, NULL);
    size_t left_out = 0;
    int more;
    while ((more = sheet_next(sheet, err)) > 0) {
        double arrival_s;
        double prompt;
        double output;
        if (read_arrival(arrivals, &arrival_s, err) < 0 ||
            read_tokens(&prompts, &prompt, err) < 0 || read_tokens(&outputs, &output, err) < 0)
            return -1;
        if (out->count == REQUESTS_MOST) {
            error_set(err, ERR_INPUT, "'%s' has over %d requests", sheet->path, REQUESTS_MOST);
            return error_hint(err, "use a part of it");
        }
        if (!isnan(arrival_s) && prompt >= 1 && output >= 1)
            *APPEND(out->items, out->count) =
                (struct request){arrival_s, (int32_t)prompt, (int32_t)output};
        else
            left_out++;
    }
    if (left_out)
        sheet_note(sheet, "left out %zu row%s of '%s' with a missing value or no tokens", left_out,
                   plural(left_out), sheet->path);
    return more;
}

static int by_arrival(const void *left, const void *right)
{
    const struct request *a = left;
    const struct request *b = right;
    if (a->arrival_s != b->arrival_s)
        return a->arrival_s < b->arrival_s ? -1 : 1;
    return a->prompt_tokens != b->prompt_tokens ? a->prompt_tokens - b->prompt_tokens
                                                : a->output_tokens - b->output_tokens;
}

int requests_read(const char *path, const struct sheet_options *options, struct requests *out,
                  struct error *err)
{
    static const struct sheet_options defaults;
    AUTO(drop_sheet) struct sheet sheet = {0};
    if (sheet_open(path, options ? options : &defaults, &sheet, err) < 0)
        return -1;
    int arrival_at = find_column(&sheet, arrival_names, "the time of arrival", err);
    if (arrival_at < 0)
        return -1;
    AUTO(drop_arrivals)
    struct arrivals arrivals = {.numbers = number_column(&sheet, (size_t)arrival_at, "s")};
    AUTO(drop_requests) struct requests found = {0};
    if (read_rows(&sheet, &arrivals, &found, err) < 0)
        return -1;
    if (!found.count) {
        error_set(err, ERR_INPUT, "'%s' holds no request", path);
        return error_hint(err, "each row needs an arrival, and at least 1 token in and out");
    }
    array_sort(found.items, found.count, sizeof *found.items, by_arrival);
    double first = found.items[0].arrival_s;
    for (size_t i = found.count; i-- > 0;)
        found.items[i].arrival_s -= first;

    double span_s = requests_span_s(&found);
    if (span_s > LONGEST_SPAN_S) {
        error_set(err, ERR_INPUT, "the arrivals in '%s' span %.4g days", path, span_s / 86400);
        return error_hint(err, "look for a stray time, or put the unit in the header: arrival_ms");
    }
    const struct sheet_column *column = &sheet.columns[arrival_at];
    AUTO(drop_memory) char *key = cell_key(column->header);
    if (arrivals.kind == ARRIVALS_NUMBERS && !column->unit[0] && !str_ends(key, "_s")) {
        if (first >= FIRST_SERIAL_DAY && first + span_s <= LAST_SERIAL_DAY) {
            error_set(err, ERR_INPUT,
                      "column '%s' of '%s' may count seconds or a spreadsheet's days",
                      column->header, path);
            return error_hint(err, "name it arrival_s, or say --date-order serial");
        }
        if (span_s > DOUBTFUL_GAP_S * (double)found.count) {
            error_set(err, ERR_INPUT, "column '%s' of '%s' may count seconds or milliseconds",
                      column->header, path);
            return error_hint(err, "name it arrival_s or arrival_ms");
        }
        sheet_note(&sheet, "took the arrivals in '%s' for seconds", path);
    }
    strlist_add_all(&found.notes, &sheet.notes);
    *out = found;
    found = (struct requests){0};
    return 0;
}
