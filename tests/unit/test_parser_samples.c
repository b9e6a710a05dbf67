/* The parsers against other people's real output. */
#include "support.h"

#include "base/file.h"
#include "base/quantity.h"
#include "parser/parser.h"

/* Each file whose name starts so is that parser's. */
static const char *const owners[][2] = {
    {"hpl/", "hpl"},
    {"hpcg/", "hpcg"},
    {"stream/", "stream"},
    {"bandwidthbenchmark/", "bwbench"},
    {"osu/", "osu"},
    {"nccl/", "nccl"},
    {"fio/", "fio"},
    {"gromacs/", "gromacs"},
    {"amber/", "amber"},
    {"firestarter/", "firestarter"},
    {"likwid/", "likwid"},
    {"prmon/", "prmon"},
    {"debian/hpcc-1.5.0-hpccoutf", "hpl"},
    {"debian/hpcc-1.5.0-hpccoutf", "stream"},
    {"debian/fio", "fio"},
    {"debian/gromacs", "gromacs"},
    {"debian/likwid-bench", "likwid"},
    {"debian/prmon", "prmon"},
};

/* What we call the quantities of expected.csv, where the names differ. */
static const char *const our_names[][2] = {
    {"rmax_best", "rmax"},
    {"start", "start_local"},
    {"end", "end_local"},
    {"end_minus_start", "end_minus_start_s"},
    {"final", "rating"},
    {"avg_latency_1048576B", "latency_1048576B"},
    {"avg_latency_8B", "latency_8B"},
    {"busbw_out_of_place_8589934592B", "busbw_8589934592B"},
    {"job0_read_bw", "read_bandwidth"},
    {"job0_read_iops", "read_iops"},
    {"group0_read_bw", "group0_read_bandwidth"},
    {"group0_read_aggrb", "group0_read_bandwidth"},
    {"group0_write_aggrb", "write_bandwidth"},
    {"all_steps", "performance"},
    {"cpu_flops", "flops"},
    {"cpu_bandwidth", "bandwidth"},
    {"first_row_power_pkg_column0", "package0_power"},
    {"first_row_power_pkg_column64", "package1_power"},
    {"last_wtime", "wall_time"},
    {"last_rchar", "rchar"},
};

static const struct {
    const char *theirs, *ours;
    double factor;
} conversions[] = {
    {"MB/s", "GB/s", 1e-3},
    {"KiB/s", "GB/s", 0x1p10 / 1e9},
    {"MiB/s", "GB/s", 0x1p20 / 1e9},
    {"1/s", "IOPS", 1},
    {"kB", "KiB", 1},
};

static bool owns(const struct parser_ops *parser, const char *file)
{
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        if (str_starts(file, owners[i][0]) && str_equal(parser->name, owners[i][1]))
            return true;
    return false;
}

static struct text load(const char *file)
{
    struct error err;
    struct text contents = {0};
    AUTO(drop_memory) char *folder = shared_data("outputs");
    AUTO(drop_memory) char *path = path_join(folder, file);
    assert_works(file_read(path, OUTPUT_LIMIT_BYTES, &contents, &err));
    return contents;
}

static struct strlist list_samples(void)
{
    struct error err;
    struct strlist files = {0};
    AUTO(drop_memory) char *root = shared_data("outputs");
    AUTO(drop_strlist) struct strlist tools = {0};
    assert_works(folder_list(root, &tools, &err));
    for (size_t i = 0; i < tools.count; i++) {
        AUTO(drop_memory) char *folder = path_join(root, tools.items[i]);
        AUTO(drop_strlist) struct strlist names = {0};
        if (folder_exists(folder))
            assert_works(folder_list(folder, &names, &err));
        for (size_t j = 0; j < names.count; j++)
            strlist_adopt(&files, path_join(tools.items[i], names.items[j]));
    }
    assert_true(files.count > 50);
    return files;
}

static int parse(const struct parser_ops *parser, const char *bytes, size_t length,
                 struct parsed *out, struct error *err)
{
    AUTO(drop_lines) struct lines lines = lines_split(bytes, length);
    return parser_run(parser, &lines, out, err);
}

static struct parsed parse_file(const struct parser_ops *parser, const char *file)
{
    struct error err;
    struct parsed parsed = {0};
    AUTO(drop_text) struct text contents = load(file);
    assert_works(parse(parser, text_str(&contents), contents.length, &parsed, &err));
    assert_null(parsed.invalid);
    return parsed;
}

static void check_quantity(const struct parsed *parsed, const char *name, const char *value,
                           const char *unit)
{
    struct error err;
    double number;
    for (size_t i = 0; i < COUNT_OF(our_names); i++)
        name = str_equal(name, our_names[i][0]) ? our_names[i][1] : name;
    if (parse_number(value, &number, &err) < 0) {
        assert_contains(json_get_text(parsed->details, name), value);
        return;
    }
    const struct metric *metric = metrics_find(&parsed->metrics, name);
    for (size_t i = 0; i < COUNT_OF(conversions); i++) {
        if (str_starts(unit, conversions[i].theirs)) {
            number *= conversions[i].factor;
            unit = conversions[i].ours;
        }
    }
    assert_near(metric ? metric->value : json_get_number(parsed->details, name), number,
                number * 1e-6);
    if (metric)
        assert_string_equal(metric->unit, unit);
}

TEST(each_sample_gives_its_expected_values)
{
    AUTO(drop_text) struct text table = load("expected.csv");
    AUTO(drop_strlist) struct strlist rows = {0};
    strlist_split(&rows, text_str(&table), "\r\n");
    for (size_t p = 0; parsers[p]; p++) {
        size_t checked = 0;
        for (size_t i = 1; i < rows.count; i++) {
            AUTO(drop_strlist) struct strlist cells = {0};
            strlist_split(&cells, rows.items[i], ",");
            if (!owns(parsers[p], cells.items[0]))
                continue;
            AUTO(drop_parsed) struct parsed parsed = parse_file(parsers[p], cells.items[0]);
            check_quantity(&parsed, cells.items[1], cells.items[2], cells.items[3]);
            checked++;
        }
        assert_true(checked > 0);
    }
}

TEST(debians_programs_give_the_headline_that_they_print)
{
    static const struct {
        const struct parser_ops *parser;
        const char *file, *name;
        double value;
    } cases[] = {
        {&hpl_parser, "debian/hpcc-1.5.0-hpccoutf.txt", "rmax", 21.06},
        {&stream_parser, "debian/hpcc-1.5.0-hpccoutf.txt", "triad", 26.8544},
        {&fio_parser, "debian/fio-3.33-randread.json", "bandwidth", 0.050310898},
        {&gromacs_parser, "debian/gromacs-md.log", "performance", 23.648},
        {&gromacs_parser, "debian/gromacs-mdrun.stderr.txt", "performance", 23.648},
        {&likwid_parser, "debian/likwid-bench-5.2.2-peakflops.txt", "flops", 25.58245},
        {&likwid_parser, "debian/likwid-bench-5.2.2-triad.txt", "bandwidth", 15.94743},
        {&prmon_parser, "debian/prmon-3.2.0.json", "wall_time", 3},
        {&prmon_parser, "debian/prmon-3.2.0.txt", "wall_time", 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_parsed) struct parsed parsed = parse_file(cases[i].parser, cases[i].file);
        assert_string_equal(parsed.metrics.items[0].name, cases[i].name);
        assert_near(parsed.metrics.items[0].value, cases[i].value, 1e-9);
    }
}

TEST(no_parser_reads_another_tools_output)
{
    AUTO(drop_strlist) struct strlist files = list_samples();
    for (size_t i = 0; i < files.count; i++) {
        AUTO(drop_text) struct text contents = load(files.items[i]);
        AUTO(drop_lines) struct lines lines = lines_split(text_str(&contents), contents.length);
        const struct parser_ops *owner = NULL;
        for (size_t p = 0; parsers[p] && !owner; p++)
            owner = owns(parsers[p], files.items[i]) ? parsers[p] : NULL;
        for (size_t p = 0; parsers[p]; p++) {
            struct error err;
            AUTO(drop_parsed) struct parsed parsed = {0};
            if (owns(parsers[p], files.items[i]))
                continue;
            if (parser_run(parsers[p], &lines, &parsed, &err) == 0)
                fail_msg("%s read %s", parsers[p]->name, files.items[i]);
            if (owner)
                assert_contains(err.hint, owner->name);
        }
    }
}

static bool same_metrics(const struct parsed *a, const struct parsed *b)
{
    AUTO(drop_json) json_t *first = metrics_to_json(&a->metrics);
    AUTO(drop_json) json_t *second = metrics_to_json(&b->metrics);
    return json_equal(first, second);
}

static void check_cuts(const struct parser_ops *parser, const char *file)
{
    AUTO(drop_text) struct text contents = load(file);
    AUTO(drop_parsed) struct parsed whole = parse_file(parser, file);
    const char *bytes = text_str(&contents);
    /* These have no last line, so the rows so far are a right answer of their own. */
    bool series = parser == &osu_parser || parser == &prmon_parser;
    for (size_t length = 0; length < contents.length;
         length += contents.length - length < 700 ? 1 : 53) {
        struct error err;
        AUTO(drop_parsed) struct parsed cut = {0};
        AUTO(drop_parsed) struct parsed rows = {0};
        if (parse(parser, bytes, length, &cut, &err) < 0) {
            assert_true(err.hint[0] && !cut.metrics.count);
            continue;
        }
        if (parser == &osu_parser && !same_metrics(&cut, &whole))
            assert_int_equal(cut.warnings.count, 1);
        size_t line_end = length + strcspn(bytes + length - 1, "\n");
        if (series && line_end <= contents.length)
            assert_works(parse(parser, bytes, line_end, &rows, &err));
        if (!same_metrics(&cut, rows.details ? &rows : &whole))
            fail_msg("%s misread the first %zu bytes of %s", parser->name, length, file);
    }
}

TEST(a_cut_gives_an_error_or_the_right_values)
{
    AUTO(drop_strlist) struct strlist files = list_samples();
    for (size_t i = 0; i < files.count; i++)
        for (size_t p = 0; parsers[p]; p++)
            if (owns(parsers[p], files.items[i]))
                check_cuts(parsers[p], files.items[i]);
}

static void check_dressings(const struct parser_ops *parser, const char *file)
{
    /* Before the file, before each line, and after each line. */
    static const char *const dressings[][3] = {
        {"\xEF\xBB\xBF", "", "\r\n"},
        {"srun: job 7 queued and waiting for resources\n", " 0: ", "\n"},
        {"", "[1,0]<stdout>:", "\n"},
        {"", "\033[1;32m", "\033[0m\n"},
    };
    AUTO(drop_text) struct text contents = load(file);
    AUTO(drop_parsed) struct parsed plain = parse_file(parser, file);
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, text_str(&contents), "\r\n");
    for (size_t i = 0; i < COUNT_OF(dressings); i++) {
        struct error err;
        AUTO(drop_text) struct text dressed = {0};
        AUTO(drop_parsed) struct parsed parsed = {0};
        text_add(&dressed, dressings[i][0]);
        for (size_t line = 0; line < lines.count; line++)
            text_format(&dressed, "%s%s%s", dressings[i][1], lines.items[line], dressings[i][2]);
        assert_works(parse(parser, text_str(&dressed), dressed.length, &parsed, &err));
        assert_true(same_metrics(&parsed, &plain));
    }
}

TEST(line_ends_labels_and_colours_change_nothing)
{
    AUTO(drop_strlist) struct strlist files = list_samples();
    for (size_t i = 0; i < files.count; i++)
        for (size_t p = 0; parsers[p]; p++)
            if (owns(parsers[p], files.items[i]))
                check_dressings(parsers[p], files.items[i]);
}

RUN_TESTS(CASE(each_sample_gives_its_expected_values),
          CASE(debians_programs_give_the_headline_that_they_print),
          CASE(no_parser_reads_another_tools_output),
          CASE(a_cut_gives_an_error_or_the_right_values),
          CASE(line_ends_labels_and_colours_change_nothing))
