#include "made_sweep.h"

#include "support.h"

#include "base/hash.h"
#include "base/text.h"

double normal_next(uint64_t *seed)
{
    double first = ldexp((double)(random_next(seed) >> 11) + 1, -53);
    double second = ldexp((double)(random_next(seed) >> 11), -53);
    return sqrt(-2 * log(first)) * cos(2 * M_PI * second);
}

struct readout_row *made_row(struct readout *readout, double power_w, double perf,
                             const char *setting_format, ...)
{
    AUTO(drop_text) struct text setting = {0};
    va_list args;
    va_start(args, setting_format);
    text_vformat(&setting, setting_format, args);
    va_end(args);
    struct readout_row *row = APPEND(readout->items, readout->count);
    *row = (struct readout_row){.setting = json_loads(text_str(&setting), 0, NULL),
                                .achieved_mhz = NAN,
                                .power_w = power_w,
                                .perf = perf};
    assert_non_null(row->setting);
    return row;
}

double made_power_w(double clock_mhz)
{
    return 60 + 0.12 * clock_mhz + 0.0008 * pow(fmax(0, clock_mhz - 1005), 2);
}

struct readout made_sweep(int step_mhz, size_t repeats, double noise, uint64_t seed)
{
    struct readout readout = {0};
    for (size_t repeat = 0; repeat < repeats; repeat++) {
        for (int clock = 510; clock <= 1410; clock += step_mhz) {
            double power_w = made_power_w(clock) * (1 + noise * normal_next(&seed));
            double perf = clock * (1 + noise * normal_next(&seed));
            made_row(&readout, power_w, perf, "{\"gpu-clock\": %d}", clock);
        }
    }
    return readout;
}

struct readout real_sweep(const char *name)
{
    AUTO(drop_memory) char *folder = shared_data("sweeps");
    AUTO(drop_memory) char *path = xformat("%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    struct readout readout = {0};
    char line[200];
    while (fgets(line, sizeof line, file)) {
        char *rest;
        double clock_mhz = strtod(line, &rest);
        if (rest == line)
            continue;
        double power_w = strtod(rest + 1, &rest);
        made_row(&readout, power_w, strtod(rest + 1, NULL), "{\"gpu-clock\": %.1f}", clock_mhz);
    }
    fclose(file);
    return readout;
}

struct advice_request plain_request(void)
{
    return (struct advice_request){
        .overhead_w = NAN, .pue = NAN, .max_slowdown_pct = NAN, .power_budget_w = NAN};
}

json_t *advise(const struct readout *readout, struct advice_request request)
{
    struct error err;
    json_t *answer = NULL;
    assert_works(advice_make(readout, &request, &answer, &err));
    return answer;
}

json_t *value_at(const json_t *answer, const char *path)
{
    AUTO(drop_strlist) struct strlist steps = {0};
    strlist_split(&steps, path, ".");
    json_t *value = (json_t *)answer;
    for (size_t i = 0; i < steps.count; i++)
        value = json_is_array(value) ? json_array_get(value, strtoul(steps.items[i], NULL, 10))
                                     : json_object_get(value, steps.items[i]);
    return value;
}

double number_at(const json_t *answer, const char *path)
{
    const json_t *value = value_at(answer, path);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *text_at(const json_t *answer, const char *path)
{
    const char *text = json_string_value(value_at(answer, path));
    return text ? text : "";
}

size_t count_flagged(const json_t *answer, const char *flag)
{
    const json_t *points = json_object_get(answer, "points");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(points); i++)
        count += json_is_true(json_object_get(json_array_get(points, i), flag));
    return count;
}

bool warns_of(const json_t *answer, const char *words)
{
    AUTO(drop_memory) char *warnings = json_canonical(json_object_get(answer, "warnings"));
    return strstr(warnings, words) != NULL;
}
