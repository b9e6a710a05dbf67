#include <string.h>

#include "device/hardware.h"
#include "device/state_parts.h"

#define CPUS "sys/devices/system/cpu"
#define CPUFREQ CPUS "/cpufreq"
#define POWERCAP "sys/class/powercap"

static void read_hardware(struct survey *survey)
{
    static const char *const keys[][2] = {{"cpu.model", "cpu_model"},
                                          {"cpu.sockets", "sockets"},
                                          {"cpu.cores", "cores"},
                                          {"memory.total_bytes", "memory_bytes"}};
    AUTO(drop_json) json_t *hardware = hardware_describe(survey->host, NULL);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *value = json_object_get(hardware, keys[i][1]);
        if (!json_is_null(value))
            survey_put(survey, keys[i][0], json_incref(value));
    }
}

/* Some kernels offer the sysfs file to root alone, or not at all. */
static void read_microcode(struct survey *survey)
{
    AUTO(drop_memory) char *version = host_line(survey->host, CPUS "/cpu0/microcode/version");
    if (!version) {
        AUTO(drop_memory) char *cpuinfo = host_line(survey->host, "proc/cpuinfo");
        const char *line = cpuinfo ? strstr(cpuinfo, "\nmicrocode") : NULL;
        if (!line)
            return;
        line += strlen("\nmicrocode");
        line += strspn(line, " \t:");
        version = xstrndup(line, strcspn(line, "\n"));
    }
    survey_text(survey, "microcode", version);
}

/* Every value that some policy has, so that one odd core shows. */
static void read_distinct(struct survey *survey, const struct strlist *policies, const char *key,
                          const char *file)
{
    AUTO(drop_strlist) struct strlist values = {0};
    for (size_t i = 0; i < policies->count; i++) {
        char *value = host_line(survey->host, CPUFREQ "/%s/%s", policies->items[i], file);
        if (value)
            strlist_adopt(&values, value);
    }
    strlist_sort_unique(&values);
    AUTO(drop_memory) char *joined = strlist_join(&values, ",");
    survey_text(survey, key, joined);
}

/* Of two numbers that are negative when unknown. */
static int64_t lower(int64_t a, int64_t b)
{
    return a < 0 || (b >= 0 && b < a) ? b : a;
}

static int64_t lowest(const struct survey *survey, const struct strlist *policies, const char *file)
{
    int64_t found = -1;
    for (size_t i = 0; i < policies->count; i++)
        found = lower(found,
                      host_integer(survey->host, -1, CPUFREQ "/%s/%s", policies->items[i], file));
    return found;
}

static void read_frequency(struct survey *survey)
{
    AUTO(drop_strlist) struct strlist policies = {0};
    host_list(survey->host, CPUFREQ, "policy", &policies);
    survey_file(survey, "frequency_driver", CPUFREQ, "policy0/scaling_driver");
    read_distinct(survey, &policies, "governor", "scaling_governor");
    read_distinct(survey, &policies, "energy_preference", "energy_performance_preference");
    survey_scaled(survey, "min_mhz", lowest(survey, &policies, "scaling_min_freq"), 1e3);
    survey_scaled(survey, "max_mhz", lowest(survey, &policies, "scaling_max_freq"), 1e3);
    survey_count(survey, "max_perf_pct",
                 host_integer(survey->host, -1, CPUS "/intel_pstate/max_perf_pct"));

    int64_t no_turbo = host_integer(survey->host, -1, CPUS "/intel_pstate/no_turbo");
    int64_t boost =
        lower(host_integer(survey->host, -1, CPUFREQ "/boost"), lowest(survey, &policies, "boost"));
    boost = lower(boost, no_turbo < 0 ? -1 : !no_turbo);
    if (boost >= 0)
        survey_put(survey, "boost", json_boolean(boost));
}

/* Zones are numbered in the order in which they came up, so the keys use their names. */
static void read_zone(struct survey *survey, const char *zone)
{
    const struct host *host = survey->host;
    AUTO(drop_memory) char *name = host_line(host, POWERCAP "/%s/name", zone);
    if (!name || strchr(zone, ':') != strrchr(zone, ':'))
        return;
    for (int i = 0;; i++) {
        AUTO(drop_memory) char *limit = host_line(host, POWERCAP "/%s/constraint_%d_name", zone, i);
        if (!limit)
            break;
        survey_prefix(survey, "rapl.%s.%s_", name, limit);
        survey_scaled(survey, "limit_w",
                      host_integer(host, -1, POWERCAP "/%s/constraint_%d_power_limit_uw", zone, i),
                      1e6);
    }
}

void state_read_cpu(struct survey *survey)
{
    read_hardware(survey);
    survey_prefix(survey, "cpu.");
    read_microcode(survey);
    survey_file(survey, "online", CPUS, "online");
    int64_t smt = host_integer(survey->host, -1, CPUS "/smt/active");
    if (smt >= 0)
        survey_put(survey, "smt", json_boolean(smt));
    read_frequency(survey);

    AUTO(drop_strlist) struct strlist zones = {0};
    host_list(survey->host, POWERCAP, "intel-rapl:", &zones);
    for (size_t i = 0; i < zones.count; i++)
        read_zone(survey, zones.items[i]);
}
