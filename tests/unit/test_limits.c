/* The limits of docs/limits.md: what is at a limit is read, and what is past it is refused. */
#include "support.h"

#include "base/file.h"
#include "base/hostlist.h"
#include "parser/parser.h"
#include "plan/plan.h"
#include "site/site.h"
#include "table/record.h"
#include "table/sheet.h"

/* A file that starts with `start`. Zeros, which take no room, fill it up to `size` if that is set.
 */
static char *make_file(const char *folder, const char *start, size_t size)
{
    char *path = path_join(folder, "input");
    scratch_write(folder, "input", start);
    assert_true(size == 0 || truncate(path, (off_t)size) == 0);
    return path;
}

static char *repeated(const char *start, const char *piece, size_t count, const char *end)
{
    struct text text = {0};
    text_add(&text, start);
    size_t length = strlen(piece);
    AUTO(drop_memory) char *middle = xcalloc(count + 1, length);
    for (size_t i = 0; i < count * length; i++)
        middle[i] = piece[i % length];
    text_add(&text, middle);
    text_add(&text, end);
    return text_take(&text);
}

static int load_plan(const char *start, size_t size, struct error *err)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = make_file(folder, start, size);
    AUTO(drop_plan) struct plan plan = {0};
    return plan_load(path, &plan, err);
}

static int open_table(const char *start, size_t size, struct error *err)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = make_file(folder, start, size);
    AUTO(drop_sheet) struct sheet sheet = {0};
    return sheet_open(path, &(struct sheet_options){0}, &sheet, err);
}

TEST(a_file_past_its_limit_is_refused_unread)
{
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = make_file(folder, "", 2 * MIB);
    AUTO(drop_text) struct text text = {0};
    assert_fails(file_read(path, 2 * MIB - 1, &text, &err), "limit of 2097151 bytes");
    assert_int_equal(text.length, 0);
    assert_works(file_read(path, 2 * MIB, &text, &err));
    assert_fails(file_read("/dev/zero", MIB, &text, &err), "limit of 1 MiB");
}

TEST(host_lists_and_names)
{
    struct error err;
    AUTO(drop_strlist) struct strlist names = {0};
    for (int i = 0; i < 200000 - 10; i++)
        strlist_adopt(&names, NULL);
    assert_works(hostlist_expand("n[1-10]", &names, &err));
    assert_fails(hostlist_expand("login", &names, &err), "more than 200000 names");
    AUTO(drop_memory) char *name = repeated("", "n", HOST_NAME_LIMIT + 1, "");
    assert_fails(host_name_check(name, &err), "not a usable name");
    assert_works(host_name_check(name + 1, &err));
}

TEST(plans)
{
    struct error err;
    assert_fails(load_plan("{", 8 * MIB + 1, &err), "limit of 8 MiB");
    AUTO(drop_memory) char *many = repeated("{\"benchmarks\": [", "{},", 1000, "{}]}");
    assert_fails(load_plan(many, 0, &err), "more than 1000");
    AUTO(drop_memory) char *wide =
        repeated("{\"benchmarks\": [", "{\"nodes\": \"n[1-200000]\"},", 999, "{}]}");
    assert_fails(load_plan(wide, 0, &err), "more than 2000000 names in all");
}

static char *labelled_plan(int labels, int values)
{
    struct text text = {0};
    text_add(&text, "{\"benchmarks\": [{\"probe\": \"triad\"}], \"labels\": {");
    for (int label = 0; label < labels; label++) {
        text_format(&text, "\"l%d\": {", label);
        for (int value = 0; value < values; value++)
            text_format(&text, "\"v%d\": \"n%d\", ", value, value);
        text_add(&text, "\"comment\": \"\"}, ");
    }
    text_add(&text, "\"comment\": \"\"}}");
    return text_take(&text);
}

TEST(labels)
{
    struct error err;
    AUTO(drop_memory) char *most = labelled_plan(100, 20);
    assert_works(load_plan(most, 0, &err));
    AUTO(drop_memory) char *many = labelled_plan(101, 1);
    assert_fails(load_plan(many, 0, &err), "labels: there are more than 100");
}

TEST(lines_of_output)
{
    struct error err;
    AUTO(drop_memory) char *output = xcalloc(LINES_LIMIT + 1, 1);
    memset(output, '\n', LINES_LIMIT + 1);
    AUTO(drop_lines) struct lines lines = lines_split(output, LINES_LIMIT + 1);
    AUTO(drop_parsed) struct parsed parsed = {0};
    assert_int_equal(lines.count, 0);
    assert_fails(parser_run(&hpl_parser, &lines, &parsed, &err), "over 5000000 lines");
}

TEST(tables)
{
    struct error err;
    AUTO(drop_memory) char *row = repeated("a,b\n1,", "x", RECORD_LIMIT_BYTES, "\n");
    assert_fails(open_table(row + strlen("a,b\n"), 0, &err), "over 4 MiB long");
    AUTO(drop_memory) char *wide = repeated("a", ",b", 250000, "\n");
    assert_fails(open_table(wide, 0, &err), "over 250000 columns");
    AUTO(drop_memory) char *line = repeated("{\"a\": \"", "x", RECORD_LIMIT_BYTES - 10, "\"}\n");
    assert_works(open_table(line, 0, &err));
    assert_fails(open_table("{\"a\": 1}\n", 1024 * MIB, &err), "line 2: the line is over 4 MiB");
    assert_fails(open_table("[{\"a\": 1}]", 512 * MIB + 1, &err), "over 512 MiB");
    assert_fails(open_table("{\"tune_params_keys\": []", 512 * MIB + 1, &err), "over 512 MiB");
}

TEST(site_files)
{
    static const char *const cases[][2] = {
        {"{\"nodes\": [{\"name\": \"a\"}, {\"name\": \"n[1-200000]\"}]}", "than 200000 nodes"},
        {"{\"racks\": [{\"name\": \"r\", \"feeds\": [\"a\", \"p/[1-200000]\"]}]}", "too many"},
        {"{\"defaults\": {\"snmp\": {\"host\": \"h\", \"credentials\": {\"env\": \"P\"}}}, "
         "\"racks\": [{\"name\": \"r\", \"pdus\": [\"a\", \"p[1-200000]\"]}]}",
         "than 200000 meters"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO(drop_json) json_t *json = json_loads(cases[i][0], 0, NULL);
        AUTO(drop_site) struct site site = {0};
        json_put_text(json, "name", "hall");
        assert_fails(site_from_json(json, ".", &site, &err), cases[i][1]);
    }
}

RUN_TESTS(CASE(a_file_past_its_limit_is_refused_unread), CASE(host_lists_and_names), CASE(plans),
          CASE(labels), CASE(lines_of_output), CASE(tables), CASE(site_files))
