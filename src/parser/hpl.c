/* HPL, from Netlib or a vendor, alone or inside HPC Challenge's hpccoutf.txt. */
#include "parser/hpl.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "parser/parser.h"

/* The stamps are whole seconds, and are taken just outside the timed part. */
#define CLOCK_SLACK_S 2.0
#define CLOCK_SLACK_SHARE 0.02
#define START_LABEL "() start time"
#define END_LABEL "() end time"

enum { COLUMN_N = 1, COLUMN_NB, COLUMN_P, COLUMN_Q, COLUMN_TIME, COLUMN_RATE, COLUMNS };

/* One solve: its row, and the lines up to the next row. */
struct solve {
    size_t row, end;
    double columns[COLUMNS];
};

static bool recognise(const struct lines *lines)
{
    size_t header = lines_find_last(lines, "T/V ");
    return lines_have(lines, "High-Performance Linpack") || lines_have(lines, "HPL ERROR") ||
           (header < lines->count && strstr(lines->items[header], "Gflops"));
}

/* A row starts with the variant's code: WR11C2R4, WC00C2R2, WC0. */
static size_t find_row(const struct lines *lines, size_t from)
{
    for (; from < lines->count; from++) {
        const char *line = lines->items[from];
        if ((str_starts(line, "WR") || str_starts(line, "WC")) && isdigit((unsigned char)line[2]))
            break;
    }
    return from;
}

static int read_row(const struct lines *lines, struct solve *solve, struct error *err)
{
    /* Counted from the left, since GPU builds add a rate per GPU on the right. */
    AUTO(drop_strlist) struct strlist words = line_words(lines, solve->row);
    if (words.count < COLUMNS)
        return error_bad_line(err, solve->row);
    for (size_t i = COLUMN_N; i < COLUMNS; i++)
        if (line_number(lines, solve->row, words.items[i], &solve->columns[i], err) < 0)
            return -1;
    return 0;
}

/* False if the solve has no verdict. HPL 1.0 prints three for each. */
static bool judge_residual(const struct lines *lines, const struct solve *solve, struct parsed *out)
{
    bool judged = false;
    for (size_t i = solve->row; i < solve->end; i++) {
        const char *line = lines->items[i];
        if (!strstr(line, "||Ax-b||"))
            continue;
        bool failed = strstr(line, "FAILED") || strcasestr(line, "nan");
        if (failed)
            parsed_reject(out, "HPL's residual check FAILED on line %zu", i + 1);
        judged = judged || failed || strstr(line, "PASSED");
    }
    return judged;
}

/* In seconds as if it were UTC; NaN if there is none. */
static double read_stamp(const struct lines *lines, const struct solve *solve, const char *label)
{
    size_t index = lines_find(lines, solve->row, label);
    struct tm time = {0};
    bool found = index < solve->end && strptime(strstr(lines->items[index], label) + strlen(label),
                                                " %a %b %d %H:%M:%S %Y", &time);
    return found ? (double)timegm(&time) : NAN;
}

/* Puts the stamp under `key`, and gives it as read_stamp() does. */
static double describe_stamp(const struct lines *lines, const struct solve *solve,
                             const char *label, const char *key, json_t *details)
{
    double stamp_s = read_stamp(lines, solve, label);
    time_t whole_s = isnan(stamp_s) ? 0 : (time_t)stamp_s;
    struct tm time;
    char text[32];
    bool found = !isnan(stamp_s) && gmtime_r(&whole_s, &time) &&
                 strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &time);
    json_put_text(details, key, found ? text : NULL);
    return stamp_s;
}

bool hpl_span_agrees(double span_s, double time_s)
{
    return fabs(span_s - time_s) <= CLOCK_SLACK_S + CLOCK_SLACK_SHARE * time_s;
}

static void describe(const struct lines *lines, const struct solve *solve, struct parsed *out)
{
    static const char *const keys[] = {NULL, "n", "nb", "p", "q"};
    AUTO(drop_memory) char *variant =
        xstrndup(lines->items[solve->row], strcspn(lines->items[solve->row], " \t"));
    json_put_text(out->details, "variant", variant);
    for (size_t i = COLUMN_N; i <= COLUMN_Q; i++)
        json_put_integer(out->details, keys[i], (int64_t)fmin(solve->columns[i], 0x1p53));
    double start_s = describe_stamp(lines, solve, START_LABEL, "start_local", out->details);
    double span_s = describe_stamp(lines, solve, END_LABEL, "end_local", out->details) - start_s;
    double time_s = solve->columns[COLUMN_TIME];
    json_put_number(out->details, "end_minus_start_s", span_s);
    if (!isnan(span_s) && !hpl_span_agrees(span_s, time_s))
        strlist_adopt(&out->warnings,
                      xformat("HPL's start and end are %.0f s apart, but its rate rests on a time "
                              "of %.2f s: check the node's clock",
                              span_s, time_s));
}

static int read_hpl(const struct lines *lines, struct parsed *out, struct error *err)
{
    struct solve best = {0};
    size_t count = 0;
    bool unchecked = lines_have(lines, "completed without checking");
    for (size_t row = find_row(lines, 0); row < lines->count; count++) {
        struct solve solve = {.row = row, .end = find_row(lines, row + 1)};
        if (read_row(lines, &solve, err) < 0)
            return -1;
        if (!judge_residual(lines, &solve, out) && !unchecked && !out->invalid)
            return error_cut_short(err, "the residual check of a result");
        if (!count || solve.columns[COLUMN_RATE] > best.columns[COLUMN_RATE])
            best = solve;
        row = solve.end;
    }
    size_t complaint = lines_find(lines, 0, ">>>");
    if (!count && complaint < lines->count) {
        error_set(err, ERR_INPUT, "it has no result: %.200s", lines->items[complaint]);
        return error_hint(err, "check HPL.dat against the number of tasks and the memory");
    }
    if (!count)
        return error_cut_short(err, "the result");

    size_t tally = lines_find_last(lines, "completed and failed residual checks");
    if (tally < lines->count && !str_starts(lines->items[tally], "0"))
        parsed_reject(out, "HPL counts FAILED residual checks on line %zu", tally + 1);
    json_put_text(out->details, "residual", out->invalid ? "FAILED" : unchecked ? NULL : "PASSED");
    json_put_integer(out->details, "results", (int64_t)count);
    if (unchecked)
        parsed_reject(out, "HPL did not check its residual: set the threshold in HPL.dat to 16.0");
    if (lines_find(lines, best.row, "End of Tests") == lines->count)
        strlist_adopt(&out->warnings,
                      xformat("HPL did not reach its end; %zu finished result%s could be read",
                              count, plural(count)));
    describe(lines, &best, out);
    metrics_add(&out->metrics, "rmax", best.columns[COLUMN_RATE], "GFLOP/s", BETTER_HIGHER);
    /* The rate judges it already, and of several problem sizes any may be the fastest. */
    metrics_add(&out->metrics, "time", best.columns[COLUMN_TIME], "s", BETTER_NEITHER);
    return 0;
}

int hpl_read_results(const struct lines *lines, struct hpl_results *out, struct error *err)
{
    for (size_t row = find_row(lines, 0); row < lines->count;) {
        struct solve solve = {.row = row, .end = find_row(lines, row + 1)};
        if (read_row(lines, &solve, err) < 0)
            return -1;
        AUTO(drop_parsed) struct parsed verdict = {0};
        bool judged = judge_residual(lines, &solve, &verdict);
        *APPEND(out->items, out->count) = (struct hpl_result){
            .line = row + 1,
            .n = solve.columns[COLUMN_N],
            .time_s = solve.columns[COLUMN_TIME],
            .gflops = solve.columns[COLUMN_RATE],
            .start_local_s = read_stamp(lines, &solve, START_LABEL),
            .end_local_s = read_stamp(lines, &solve, END_LABEL),
            .residual = verdict.invalid ? HPL_FAILED
                        : judged        ? HPL_PASSED
                                        : HPL_UNCHECKED,
        };
        row = solve.end;
    }
    return 0;
}

void drop_hpl_results(struct hpl_results *results)
{
    free(results->items);
    *results = (struct hpl_results){0};
}

const struct parser_ops hpl_parser = {
    .name = "hpl",
    .tool = "HPL",
    .wanted = "what xhpl prints, its HPL.out, or hpcc's hpccoutf.txt",
    .recognise = recognise,
    .read = read_hpl,
};
