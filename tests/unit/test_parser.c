/* The parsers against made-up output: the failures and versions that no real sample shows. */
#include "support.h"

#include "parser/parser.h"

#define HPL_HEAD "T/V N NB P Q Time Gflops\n"
#define HPL_ROW(rate, check) "WR11C2R4 900 80 1 2 10.00 " rate "\n||Ax-b||_oo/(eps)= " check "\n"
#define HPL_PASS "0.004 ...... PASSED"
#define STREAM_TABLE(rate) "Function Best Rate MB/s Avg time\nTriad: " rate " 0.1 0.1 0.1\n---\n"
#define OSU_BW "# OSU MPI Bandwidth Test v7.3\n# Size Bandwidth (MB/s)\n"
#define NCCL(wrong, bounds)                                                                        \
    "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"               \
    "1024 256 float sum -1 9.0 2.00 3.50 0 9.1 2.10 3.60 " wrong "\n"                              \
    "# Out of bounds values : " bounds "\n# Avg bus bandwidth : 3.55\n"
#define FIO_JOB(error, rate, time_ms)                                                              \
    "{\"groupid\": 0, \"error\": " error ", \"read\": {\"bw_bytes\": " rate                        \
    ", \"iops\": 10, \"runtime\": " time_ms "}}"
#define FIO(jobs) "note: a remark\n{\"fio version\": \"fio-3.33\", \"jobs\": [" jobs "]}\n"
#define LIKWID_TABLE(power)                                                                        \
    "| Runtime (RDTSC) [s] | 2 | 2 | 2 |\n| Clock [MHz] | 2000 | nan | 3000 |\n"                   \
    "| Power [W] | " power " |\n| Power PP0 [W] | 9 | 0 | 9 |\n| Power DRAM [W] | 5 | 0 | 5 |\n"   \
    "+---+\n| Power [W] STAT | 1 | 2 | 3 | 4 |\n"
#define LIKWID_TIMELINE                                                                            \
    "# GID|MetricsCount|CpuCount|Total runtime [s]|Runtime (RDTSC) [s]|Power [W]\n"

struct example {
    const struct parser_ops *parser;
    const char *text;
    const char *words; /* of the error or the reason, or the headline's name */
    double value;
};

static int parse(const struct example *example, struct parsed *out, struct error *err)
{
    AUTO(drop_lines) struct lines lines = lines_split(example->text, strlen(example->text));
    return parser_run(example->parser, &lines, out, err);
}

TEST(other_versions_and_shapes_are_read)
{
    static const struct example examples[] = {
        {&hpl_parser, HPL_HEAD "WC0 900 80 1 2 10.00 8.0e+04 ( 4.0e+04)\n||Ax-b|| PASSED\n", "rmax",
         8e4},
        {&hpl_parser, HPL_HEAD HPL_ROW("5", HPL_PASS) HPL_ROW("7", HPL_PASS) HPL_ROW("6", HPL_PASS),
         "rmax", 7},
        {&hpcg_parser, "Final Summary::HPCG result is VALID with a GFLOP/s rating of=12.5\n",
         "rating", 12.5},
        {&bwbench_parser,
         "Solution Validates\nFunction Rate(GB/s) Rate(GFlop/s) Avg time\n"
         "STriad 90.00 1 1 1 1\nTriad 80.00 1 1 1 1\n---\n",
         "triad", 80},
        {&osu_parser, "# OSU MPI Latency Test v7.3\n# Size Avg Latency(us)\n8 1.50\n16 1.70\n",
         "latency_8B", 1.5},
        {&osu_parser, OSU_BW "2 1.00\n4096 2000.00", "bandwidth_4096B", 2},
        {&nccl_parser, NCCL("0", "0 OK"), "busbw_1024B", 3.5},
        /* 2 GB in 1 s, and 4 GB in 4 s, are 6 GB in 4 s. */
        {&fio_parser, FIO(FIO_JOB("0", "2e9", "1000") "," FIO_JOB("0", "1e9", "4000")), "bandwidth",
         1.5},
        {&gromacs_parser, "(Mnbf/s) (GFlops) (ns/day) (hour/ns)\nPerformance: 1 2 3 8\n",
         "performance", 3},
        {&likwid_parser, LIKWID_TABLE("100 | 0 | 90"), "power", 200},
        {&likwid_parser,
         "TABLE,Group 1 Metric,ENERGY,2,,\nMetric,HWThread 0,,,\n"
         "Runtime (RDTSC) [s],2,,,\nPower [W],70,,,\n",
         "power", 70},
        {&likwid_parser, LIKWID_TIMELINE "1 2 1 1 1 100\nnoise\n1 2 1 4 3 200\n", "power", 175},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct error err;
        AUTO(drop_parsed) struct parsed parsed = {0};
        assert_works(parse(&examples[i], &parsed, &err));
        assert_null(parsed.invalid);
        assert_string_equal(parsed.metrics.items[0].name, examples[i].words);
        assert_near(parsed.metrics.items[0].value, examples[i].value, 1e-9);
    }
}

TEST(a_failed_check_leaves_no_figure)
{
    static const struct example examples[] = {
        {&hpl_parser, HPL_HEAD HPL_ROW("9", HPL_PASS) HPL_ROW("5", "77 ...... FAILED"),
         "FAILED on line 5", 0},
        {&hpl_parser, HPL_HEAD HPL_ROW("9", "-nan ...... PASSED"), "FAILED", 0},
        {&hpl_parser, HPL_HEAD "WR1 9 8 1 2 1.0 5\n1 tests completed without checking,\n",
         "did not check", 0},
        {&hpcg_parser, "HPCG-Benchmark\nFinal Summary::HPCG result is=INVALID.\n", "line 2", 0},
        {&hpcg_parser, "HPCG result is INVALID.\n", "line 1", 0},
        {&hpcg_parser, "Symmetry::Result=FAILED\nHPCG result is VALID with a GFLOP/s rating of=1\n",
         "Symmetry", 0},
        {&stream_parser, STREAM_TABLE("9.0") "Failed Validation on array a[]\n", "wrong values", 0},
        {&stream_parser,
         "Begin of StarSTREAM\n" STREAM_TABLE("9.0") "Solution Validates\nNode(s) with error 2\n",
         "2 of the ranks", 0},
        {&stream_parser, STREAM_TABLE("0.0") "Solution Validates\n", "triad is 0", 0},
        {&osu_parser, OSU_BW "4 1.00 Pass\n8 2.00 Fail\n", "at 8 B", 0},
        {&nccl_parser, NCCL("12", "0 OK"), "12 wrong values", 0},
        {&nccl_parser, NCCL("0", "3 FAILED"), "out of bounds", 0},
        {&fio_parser, FIO(FIO_JOB("5", "2e9", "1000")), "Input/output error", 0},
        {&fio_parser, "a: (groupid=0, jobs=1): err=28 (file:io_u.c, error=No space): pid=1\n",
         "No space", 0},
        {&fio_parser, "fio: terminating on signal 2\n" FIO(FIO_JOB("0", "2e9", "10")), "signal", 0},
        {&gromacs_parser, "starting mdrun 'x'\nFatal error:\nToo many LINCS warnings\n", "LINCS",
         0},
        {&amber_parser, "NSTEP = 1 TIME(PS) = 2 TEMP(K) = NaN\n", "blew up", 0},
        {&firestarter_parser, "FIRESTARTER - A Processor\nData mismatch between Threads 0 and 1\n",
         "Threads 0 and 1", 0},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct error err;
        AUTO(drop_parsed) struct parsed parsed = {0};
        assert_works(parse(&examples[i], &parsed, &err));
        assert_contains(parsed.invalid, examples[i].words);
        assert_int_equal(parsed.metrics.count, 0);
    }
}

TEST(unusable_output_is_explained)
{
    static const struct example examples[] = {
        {&hpl_parser, HPL_HEAD "WR11C2R4 900 80 1 2 10.00 8.3", "residual check", 0},
        {&hpl_parser, HPL_HEAD HPL_ROW("8,3e+02", HPL_PASS), "line 2: '8,3e+02'", 0},
        {&hpl_parser, "HPL ERROR from process # 0\n>>> Need at least 4 processes <<<\n",
         "at least 4", 0},
        {&stream_parser, STREAM_TABLE("inf") "Solution Validates\n", "'inf'", 0},
        {&stream_parser, STREAM_TABLE("9.0") STREAM_TABLE("8.0"), "second run", 0},
        {&osu_parser, OSU_BW "1 1.00\n2 2.00\n", "stops at 2 B", 0},
        {&osu_parser, OSU_BW "1 1.00\n2097152 2.00\n", "stops at 2097152 B", 0},
        {&osu_parser, "# OSU MPI All-to-All Test\n# Size Avg Latency(us)\n1 1.00\n8 2.00\n",
         "stops at 8 B", 0},
        {&osu_parser, OSU_BW "4 1.00\n8 2.0", "line 4 is cut short", 0},
        {&gromacs_parser, "(ns/day) (hour/ns)\nPerformance: 3 8\nStarted mdrun\n", "last run", 0},
        {&prmon_parser, "Time wtime pss\n100 1 5\nTotal 9 9\n", "line 3", 0},
        {&likwid_parser, LIKWID_TABLE("0 | 0 | 0"), "did not move", 0},
        {&likwid_parser, LIKWID_TABLE("1 | 0 | 1") LIKWID_TABLE("1 | 0 | 1"), "second group", 0},
        {&likwid_parser, "| Runtime (RDTSC) [s] | 2 |\n| Power [W] | 9 |\n", "cut short", 0},
        {&likwid_parser, "The nil does not support reading power data\n", "could not read", 0},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct error err;
        AUTO(drop_parsed) struct parsed parsed = {0};
        assert_fails(parse(&examples[i], &parsed, &err), examples[i].words);
        assert_true(err.hint[0]);
    }
}

TEST(empty_output_is_called_empty)
{
    for (size_t i = 0; parsers[i]; i++) {
        struct error err;
        AUTO(drop_parsed) struct parsed parsed = {0};
        assert_fails(parse(&(struct example){.parser = parsers[i], .text = ""}, &parsed, &err),
                     "empty");
        assert_fails(
            parse(&(struct example){.parser = parsers[i], .text = " \r\n\n"}, &parsed, &err),
            "empty");
    }
}

RUN_TESTS(CASE(other_versions_and_shapes_are_read), CASE(a_failed_check_leaves_no_figure),
          CASE(unusable_output_is_explained), CASE(empty_output_is_called_empty))
