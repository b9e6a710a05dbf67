#include "base/file.h"
#include "serving/requests.h"
#include "support.h"

static int read_text(const char *contents, struct requests *out, struct error *err)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    scratch_write(folder, "trace.csv", contents);
    AUTO(drop_memory) char *path = path_join(folder, "trace.csv");
    return requests_read(path, NULL, out, err);
}

TEST(every_spelling_gives_the_same_requests)
{
    static const char *const files[] = {
        "arrival_s,prompt_tokens,output_tokens\n10,100,7\n11.5,200,8\n",
        "arrival_ms;input_tokens;completion_tokens\n1500;200;8\n0;100;7\n",
        "TIMESTAMP,ContextTokens,GeneratedTokens\n"
        "2031-01-02 23:59:59.2500000,100,7\n2031-01-03 00:00:00.7500000,200,8\n",
        "timestamp,Request tokens,Response tokens\n1700000000000,100,7\n1700000001500,200,8\n",
        "{\"timestamp\": 0, \"input_length\": 100, \"output_length\": 7}\n"
        "{\"timestamp\": 1.5, \"input_length\": 200, \"output_length\": 8}\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct error err;
        AUTO(drop_requests) struct requests trace = {0};
        assert_works(read_text(files[i], &trace, &err));
        assert_int_equal(trace.count, 2);
        assert_near(trace.items[0].arrival_s, 0, 0);
        assert_near(requests_span_s(&trace), 1.5, 1e-6);
        assert_int_equal(trace.items[0].prompt_tokens, 100);
        assert_int_equal(trace.items[1].output_tokens, 8);
    }
}

TEST(what_is_assumed_or_left_out_is_noted)
{
    struct error err;
    AUTO(drop_requests) struct requests trace = {0};
    assert_works(
        read_text("time,prompt_tokens,output_tokens\n0,1,1\n1,5,0\n2,,3\n9,1,1\n", &trace, &err));
    AUTO(drop_memory) char *notes = strlist_join(&trace.notes, "\n");
    assert_int_equal(trace.count, 2);
    assert_contains(notes, "left out 2 rows");
    assert_contains(notes, "for seconds");
}

TEST(a_spreadsheets_days_are_read_when_told)
{
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    scratch_write(folder, "t.csv", "time,input_length,output_length\n47911.5,1,1\n47911.75,1,1\n");
    AUTO(drop_memory) char *path = path_join(folder, "t.csv");
    AUTO(drop_requests) struct requests trace = {0};
    assert_works(
        requests_read(path, &(struct sheet_options){.date_order = DATE_SERIAL}, &trace, &err));
    assert_near(requests_span_s(&trace), 6 * 3600, 1e-3);
}

TEST(bad_traces_are_refused)
{
    static const char *const cases[][2] = {
        {"arrival_s,prompt_tokens,cost\n0,1,1\n", "no column for output tokens"},
        {"arrival_s,prompt_tokens,output_tokens\n0,1,1\n1,-4,1\n", "line 3"},
        {"arrival_s,prompt_tokens,output_tokens\n0,1.5,1\n", "not a count of tokens"},
        {"arrival_s,prompt_tokens,output_tokens\n0,0,1\n", "holds no request"},
        {"arrival_s,prompt_tokens,output_tokens\n0,1,1\n90000000,1,1\n", "days"},
        {"timestamp,input_length,output_length\n0,1,1\n900,1,1\n", "seconds or milliseconds"},
        {"time,input_length,output_length\n47911.5,1,1\n47911.75,1,1\n", "a spreadsheet's days"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO(drop_requests) struct requests trace = {0};
        assert_fails(read_text(cases[i][0], &trace, &err), cases[i][1]);
    }
}

TEST(the_azure_trace_is_read_whole)
{
    struct error err;
    AUTO(drop_memory) char *path = shared_data("llm/azure-conversation.csv");
    AUTO(drop_requests) struct requests trace = {0};
    assert_works(requests_read(path, NULL, &trace, &err));
    assert_int_equal(trace.count, 19366);
    assert_near(trace.items[1].arrival_s, 4.314579, 1e-6);
}

RUN_TESTS(CASE(every_spelling_gives_the_same_requests), CASE(what_is_assumed_or_left_out_is_noted),
          CASE(a_spreadsheets_days_are_read_when_told), CASE(bad_traces_are_refused),
          CASE(the_azure_trace_is_read_whole))
