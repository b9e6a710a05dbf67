#include "cli/govern_simulate_view.h"

#include <math.h>

#include "base/quantity.h"
#include "base/text.h"
#include "serving/calibrate.h"

/* The cells are numbers, truth values and words of our own, so none needs quotes. */
static void print_csv(const json_t *rows)
{
    const char *key;
    json_t *row, *value;
    size_t place;
    json_object_foreach (json_array_get(rows, 0), key, value)
        printf("%s,", key);
    printf("simulated\n");
    json_array_foreach (rows, place, row) {
        json_object_foreach (row, key, value) {
            if (json_is_number(value))
                printf("%.10g", json_number_value(value));
            else if (json_is_boolean(value))
                printf("%s", json_is_true(value) ? "true" : "false");
            else if (json_is_string(value))
                printf("%s", json_string_value(value));
            printf(",");
        }
        printf("true\n");
    }
}

/* False if the answer is still to be printed, as text. */
static bool print_data(const json_t *answer, const char *table, enum format format)
{
    if (format == FORMAT_JSON) {
        cli_print_json(answer, stdout);
        return true;
    }
    AUTO(drop_strlist) struct strlist notes = {0};
    json_get_strlist(answer, "notes", &notes);
    cli_report_each("note", &notes);
    if (format == FORMAT_CSV)
        print_csv(json_object_get(answer, table));
    return format == FORMAT_CSV;
}

static void print_cell(const json_t *row, const char *key, double scale, int width, int decimals)
{
    double value = json_get_number(row, key) * scale;
    if (isnan(value))
        printf(" %*s", width, "-");
    else
        printf(" %*.*f", width, decimals, fabs(value) < 0.5 * pow(10, -decimals) ? 0 : value);
}

static void print_policy(const json_t *row, bool paced)
{
    double clock_mhz = json_get_number(row, "clock_mhz");
    AUTO(drop_memory) char *name =
        isnan(clock_mhz) ? xstrdup(json_get_text(row, "name")) : xformat("fixed %g MHz", clock_mhz);
    printf("  %-15s", name);
    print_cell(row, "energy_j", 1e-3, 10, 1);
    print_cell(row, "saving_pct", 1, 8, 1);
    print_cell(row, "late_pct", 1, 7, 2);
    print_cell(row, "ttft_p99_s", 1e3, 9, 0);
    print_cell(row, "tpot_p50_s", 1e3, 9, 1);
    print_cell(row, "tpot_p99_s", 1e3, 9, 1);
    print_cell(row, paced ? "capacity_pct" : "throughput_pct", 1, 10, 1);
    bool missed = paced && json_is_false(json_object_get(row, "within_limits"));
    printf("%s\n", missed ? "  misses the limits" : "");
}

static void print_heading(const json_t *row, bool paced)
{
    printf("\n");
    if (paced)
        printf("At %s %% of capacity\n", format_number(json_get_number(row, "load_pct")).text);
    printf("  %-15s %10s %8s %7s %9s %9s %9s %10s\n", "policy", "energy", "saving", "late",
           "TTFT P99", "TPOT P50", "TPOT P99", paced ? "capacity" : "throughput");
    printf("  %-15s %10s %8s %7s %9s %9s %9s %10s\n", "", "kJ", "%", "%", "ms", "ms", "ms", "%");
}

void simulate_print_study(const json_t *answer, enum format format)
{
    if (print_data(answer, "policies", format))
        return;
    int64_t concurrency = json_get_integer(answer, "concurrency");
    cli_print(stdout,
              "Simulated: %lld requests on %s, with P99 limits of %g ms (TTFT) and %g ms (TPOT).\n",
              (long long)json_get_integer(answer, "requests"), json_get_text(answer, "card"),
              1e3 * json_get_number(answer, "ttft_limit_s"),
              1e3 * json_get_number(answer, "tpot_limit_s"));
    if (concurrency)
        printf("The server always has %lld in flight.\n", (long long)concurrency);
    else
        printf("Default clocks serve %s requests/s within them. The trace's own rate is %s %% of "
               "that.\n",
               format_number(json_get_number(answer, "capacity_per_s")).text,
               format_number(json_get_number(answer, "trace_load_pct")).text);
    json_t *row;
    size_t place;
    json_array_foreach (json_object_get(answer, "policies"), place, row) {
        if (str_equal(json_get_text(row, "name"), "default"))
            print_heading(row, !concurrency);
        print_policy(row, !concurrency);
    }
    printf(
        "\nThese figures are simulated. `rackdyno govern trial` measures them on your hardware.\n");
}

static void print_prediction(const json_t *row)
{
    printf("  %-8s", json_get_text(row, "phase"));
    print_cell(row, "locked_mhz", 1, 9, 0);
    print_cell(row, "power_limit_w", 1, 8, 0);
    print_cell(row, "concurrency", 1, 12, 0);
    print_cell(row, "throughput_error_pct", 1, 13, 1);
    print_cell(row, "power_error_pct", 1, 8, 1);
    printf("\n");
}

void simulate_print_check(const json_t *answer, enum format format)
{
    if (print_data(answer, "rows", format))
        return;
    const json_t *rows = json_object_get(answer, "rows");
    cli_print(
        stdout,
        "Simulated %zu points of %s, each with its clock or power limit left out of the fit.\n",
        json_array_size(rows), json_get_text(answer, "card"));
    printf("Median error: %.2f %% in throughput and %.2f %% in power (%.2f %% at the measured "
           "clock).\n",
           json_get_number(answer, "median_throughput_error_pct"),
           json_get_number(answer, "median_power_error_pct"),
           json_get_number(answer, "median_power_at_clock_error_pct"));
    json_t *row;
    size_t place, listed = 0;
    json_array_foreach (rows, place, row) {
        if (!json_is_true(json_object_get(row, "far_off")))
            continue;
        if (!listed++)
            printf("\nOff by more than %d %%:\n  %-8s %9s %8s %12s %13s %8s\n", FAR_OFF_PCT,
                   "phase", "lock MHz", "limit W", "concurrency", "throughput %", "power %");
        print_prediction(row);
    }
    if (!listed)
        printf("No point is off by more than %d %%.\n", FAR_OFF_PCT);
}
