#include "base/file.h"
#include "support.h"
#include "sweep/readout_table.h"

#define REQUEST(...) (&(struct readout_request){__VA_ARGS__})
#define LIST(...)                                                                                  \
    {                                                                                              \
        (char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__})), 0                            \
    }

static int read_text(const char *text, const struct readout_request *request, struct readout *out,
                     struct error *err)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "table");
    scratch_write(folder, "table", text);
    return readout_table_read(path, request, out, err);
}

/* Each row as "target setting watts perf;", then the unit, the boundary and the notes. */
static void reads_as(const char *text, const struct readout_request *request, const char *expected)
{
    AUTO(drop_readout) struct readout readout = {0};
    AUTO(drop_text) struct text found = {0};
    struct error err;
    assert_works(read_text(text, request, &readout, &err));
    for (size_t i = 0; i < readout.count; i++) {
        const struct readout_row *row = &readout.items[i];
        AUTO(drop_memory) char *setting = json_canonical(row->setting);
        for (char *at = setting; *at; at++)
            *at = (char)(*at == '"' ? '\'' : *at);
        text_format(&found, "%s%s %g %g", row->target ? row->target : "", setting, row->power_w,
                    row->perf);
        text_format(&found, isnan(row->achieved_mhz) ? ";" : " at %g;", row->achieved_mhz);
    }
    AUTO(drop_memory) char *notes = strlist_join(&readout.notes, "|");
    text_format(&found, "[%s]%s%s %s", readout.perf_unit ? readout.perf_unit : "",
                readout.node_power ? " node" : "", readout.estimated ? " estimated" : "", notes);
    assert_contains(text_str(&found), expected);
}

static void refuses(const char *text, const struct readout_request *request, const char *cause,
                    const char *remedy)
{
    AUTO(drop_readout) struct readout readout = {0};
    struct error err;
    assert_fails(read_text(text, request, &readout, &err), cause);
    assert_int_equal(err.kind, ERR_INPUT);
    assert_contains(err.hint, remedy);
}

TEST(units_are_converted)
{
    const char *same = "{'gpu-clock':1005} 250 4;";
    reads_as("clock_mhz,power_w,perf\n1005,250,4\n", REQUEST(0), same);
    reads_as("Clock (GHz);Power [kW];Perf\n1,005;0,25;4\n", REQUEST(0), same);
    reads_as("clock_hz,power_mw,time_ms\n1005000000,250000,250\n", REQUEST(0), same);
    reads_as("freq,energy_j,elapsed_s\n1.005 GHz,62.5,0.25\n", REQUEST(0), same);
    reads_as("clock,power,perf\n1005000,0.25,4\n",
             REQUEST(.units = {[READING_CLOCK] = "kHz", [READING_POWER] = "kW"}), same);
    reads_as("clock_mhz,energy (Wh),runtime_min,perf\n1005,25,6,4\n", REQUEST(0), same);
    reads_as("clock_mhz,power_w,perf (TFLOP/s)\n1005,250,4\n",
             REQUEST(.units[READING_PERF] = "GFLOP/s"), "250 4000;[GFLOP/s]");
    reads_as("clock_mhz,power_kw,perf\n1005,250,4\n", REQUEST(0), "} 250000 4;");
}

TEST(unlikely_magnitudes_are_refused)
{
    refuses("clock,power_w,perf\n1.4,250,4\n", REQUEST(0), "line 2: '1.4' in", "--clock-unit");
    refuses("clock_mhz,power,perf\n900,250000,4\n", REQUEST(0), "unlikely power", "--power-unit");
    refuses("clock_mhz,power,perf\n900,0.25,4\n", REQUEST(0), "unlikely power", "--power-unit");
    refuses("cap,power_w,perf\n250000,250,4\n", REQUEST(0), "unlikely power", "--cap-unit");
    refuses("clock_mhz,energy_j,time\n900,62,250\n", REQUEST(0), "unlikely", "--time-unit");
    refuses("clock_mhz,power_w,perf\n0,250,4\n", REQUEST(0), "unlikely clock", "'default'");
    refuses("clock_mhz,power_w,perf\n900,250,4\n", REQUEST(.units[READING_POWER] = "kW"),
            "is in W, but", "header");
    refuses("clock_mhz,power (kWh),perf\n900,250,4\n", REQUEST(0), "convert kWh to W", "column");
}

TEST(times_and_efficiencies_are_no_rates)
{
    const char *times = "clock_mhz,power_w,perf\n600,100,10\n900,150,8\n1200,200,5\n";
    refuses(times, REQUEST(0), "slower as gpu-clock rises", "--time-column");
    reads_as(times, REQUEST(.columns[READING_TIME] = "perf"), "200 0.2;[1/s]");
    reads_as(times, REQUEST(.columns[READING_PERF] = "perf", .units[READING_PERF] = "ns/day"),
             "gets slower");
    refuses("clock_mhz,power_w,time\n600,100,1\n900,150,2\n1200,200,3\n", REQUEST(0),
            "read as a time", "--perf-column");
    refuses("clock_mhz,power_w,time\n600,100,1700000100\n900,150,1700000200\n", REQUEST(0), "date",
            "--perf-column");
    refuses("clock_mhz,power_w,perf (ms)\n600,100,10\n", REQUEST(0), "is a time", "--time-column");
    refuses("clock_mhz,power_w,perf (GFLOPS/W)\n600,100,1\n", REQUEST(0), "efficiency", "work");
}

TEST(mixed_workloads_are_refused)
{
    const char *named = "app,clock_mhz,power_w,perf\na,600,100,1\nB,600,101,1\nb,900,150,2\n";
    refuses(named, REQUEST(0), "differ in app", "--where 'app=VALUE'");
    reads_as(named, REQUEST(.where = LIST("app=b")), "101 1;{'gpu-clock':900} 150 2;[");
    reads_as(named, REQUEST(.params = LIST("app")), "{'app':'B','gpu-clock':900}");
    reads_as(named, REQUEST(.as_repeats = true), "not read: app");
    refuses(named, REQUEST(.where = LIST("app=c")), "no row has 'c'", "a, B");
    refuses(named, REQUEST(.where = LIST("app!=a")), "not COLUMN=VALUE", "batch=32");

    const char *rows =
        ",clock_mhz,power_w,perf\n1,600,100,10\n2,600,100,11\n1,700,110,12\n"
        "2,700,110,13.3\n1,800,120,14\n2,800,120,15.3\n1,900,130,16\n2,900,130,17.6\n";
    AUTO(drop_memory) char *unknown = xformat("memory_mhz%s", rows);
    AUTO(drop_memory) char *repeats = xformat("repeat%s", rows);
    refuses(unknown, REQUEST(0), "differ in memory_mhz", "--target-column");
    reads_as(repeats, REQUEST(0), "130 17.6;");
    refuses("clock_mhz,power_w,perf\n600,100,1\n900,150,2\n600,100,7\n900,150,9\n", REQUEST(0),
            "lines 2 and 4", "--as-repeats");
}

TEST(targets_and_knobs)
{
    const char *fleet = "node,gpu,clock_mhz,power_w,perf\nn1,0,600,100,1\nN1,1,600,101,1\n";
    refuses(fleet, REQUEST(0), "differ in gpu", "--target-column");
    reads_as(fleet, REQUEST(.targets = LIST("node", "gpu")), "n1/gpu1{'gpu-clock':600} 101");
    const char *plain = "clock_mhz,power_w,perf\n2000,100,1\n";
    reads_as(plain, REQUEST(.knob = "cpu"), "{'cpu-clock':2000}");
    reads_as(plain, REQUEST(.knob = "cpu-uncore"), "{'cpu-uncore':2000}");
    refuses(plain, REQUEST(.knob = "gpu-power-cap"), "no column for", "--cap-column");
    reads_as("cpu_freq_ghz,power_w,perf\n2.4,100,1\n", REQUEST(0), "{'cpu-clock':2400}");
    refuses("cap_w,clock_mhz,power_w,perf\n100,600,99,1\n200,1200,199,2\n", REQUEST(0),
            "follows the cap", "--achieved-column");
    reads_as("cap_w,clock_mhz,power_w,perf\n100,900,99,1\n200,900,150,2\n", REQUEST(0),
             "{'gpu-clock':900,'gpu-power-cap':200}");
    refuses("clock_mhz,power_w,gflops,throughput\n900,1,2,3\n", REQUEST(0), "may be", "--perf-col");
    refuses("clock_mhz,power_w,speed\n900,100,3\n", REQUEST(0), "the performance", "--perf-col");
    reads_as("clock_mhz,power_w\n900,100\n", REQUEST(0), "100 nan;");
}

TEST(gaps_are_counted_and_never_zero)
{
    const char *gaps = "clock_mhz,power_w,perf\n600,0,1\nNA,90,1\n700,95,\n,200,3\n900,150,2\n"
                       "900,150,2\n";
    reads_as(gaps, REQUEST(0), "{} 200 3;{'gpu-clock':900} 150 2;[");
    reads_as(gaps, REQUEST(0), "left out 3 rows");
    reads_as(gaps, REQUEST(0), "1 exact duplicate");
    refuses("clock_mhz,power_w,perf\n,100,1\n900,150,2\n", REQUEST(0), "line 2", "'default'");
    reads_as("clock_mhz,power_w,perf\ndefault,100,1\n900,150,2\n", REQUEST(0), "{} 100 1;");
    refuses("clock_mhz,power_w,perf\n", REQUEST(0), "no rows", "export");
}

TEST(our_own_csv_keeps_its_settings_and_boundary)
{
    const char *ours = "target,cpu-boost,flag,time,achieved_mhz,perf,power_w,power_ci95_w,boundary,"
                       "estimated\nn1,off,'-O2,5,2400,3,400,,facility,true\n";
    reads_as(ours, REQUEST(0),
             "n1{'cpu-boost':'off','flag':'-O2','time':5} 400 3 at 2400;[] node estimated");
    refuses(ours, REQUEST(.adds_pue = true), "already includes a PUE", "--pue");
}

TEST(an_unfinished_kernel_tuner_cache)
{
    const char *cache =
        "{\"tune_params_keys\": [\"tile\", \"nvml_gr_clock\"],\n\"cache\": {\n"
        "\"a\": {\"tile\": 8, \"nvml_gr_clock\": 900, \"time\": \"InvalidConfig\", \"f\": NaN},\n"
        "\"b\": {\"tile\": 4, \"nvml_gr_clock\": 900, \"time\": 50, \"times\": [49, 51], "
        "\"core_freq\": 870.0, \"nvml_power\": 80.5},\n";
    reads_as(cache, REQUEST(0), "{'gpu-clock':900,'tile':4} 80.5 20 at 870;[1/s]");
    AUTO(drop_memory) char *torn = xformat("%s\"c\": {\"ti", cache);
    refuses(torn, REQUEST(0), "line 5 of a Kernel Tuner cache", "mend");
}

RUN_TESTS(CASE(units_are_converted), CASE(unlikely_magnitudes_are_refused),
          CASE(times_and_efficiencies_are_no_rates), CASE(mixed_workloads_are_refused),
          CASE(targets_and_knobs), CASE(gaps_are_counted_and_never_zero),
          CASE(our_own_csv_keeps_its_settings_and_boundary), CASE(an_unfinished_kernel_tuner_cache))
