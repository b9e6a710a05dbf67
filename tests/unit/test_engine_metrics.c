#include "governor/engine_metrics.h"
#include "output/exposition.h"
#include "support.h"

static struct engine_signals parse(const char *page, const char *expected_kind)
{
    struct error err;
    struct engine_signals signals;
    const char *kind;
    assert_works(engine_metrics_parse(page, &signals, &kind, &err));
    assert_string_equal(kind, expected_kind);
    return signals;
}

TEST(vllm_adds_replicas_and_prefers_the_new_names)
{
    struct engine_signals got =
        parse("# HELP vllm:num_requests_waiting 99\n"
              "python_gc_objects_collected_total{generation=\"0\"} 5\n"
              "vllm:num_requests_waiting{engine=\"0\",model_name=\"a} 7,\\\"b\\\\\"} 2.0\n"
              "vllm:num_requests_waiting{engine=\"1\",} 3.0 1700000000000\r\n"
              "vllm:num_requests_waiting_by_reason{reason=\"capacity\"} 5\n"
              "\n"
              "  vllm:num_requests_running { engine = \"0\" }\t4\n"
              "vllm:prompt_tokens_total 8.128902e+06\n"
              "vllm:prompt_tokens_created 1.7e+09\n"
              "vllm:generation_tokens_total 70\n"
              "vllm:gpu_cache_usage_perc 0.9\n"
              "vllm:kv_cache_usage_perc{engine=\"0\"} 0.5\n"
              "vllm:kv_cache_usage_perc{engine=\"1\"} 0.25\n"
              "vllm:time_per_output_token_seconds_count 999\n"
              "vllm:request_time_per_output_token_seconds_count 888\n"
              "vllm:inter_token_latency_seconds_bucket{le=\"0.1\",engine=\"0\"} 9\n"
              "vllm:inter_token_latency_seconds_bucket{engine=\"0\",le=\"0.01\"} 4 # {a=\"b\"} 1\n"
              "vllm:inter_token_latency_seconds_bucket{engine=\"0\",le=\"+Inf\"} 10\n"
              "vllm:inter_token_latency_seconds_bucket{engine=\"1\",le=\"0.01\"} 1\n"
              "vllm:inter_token_latency_seconds_bucket{engine=\"1\",le=\"0.1\"} 2\n"
              "vllm:inter_token_latency_seconds_count{engine=\"0\"} 10\n"
              "vllm:inter_token_latency_seconds_count{engine=\"1\"} 2\n"
              "vllm:inter_token_latency_seconds_sum 0.75",
              "vllm");
    assert_true(got.waiting == 5 && got.running == 4 && got.kv_usage == 0.5);
    assert_true(got.prompt_tokens == 8128902 && got.output_tokens == 70 && !got.tokens_lag);
    const struct latency_histogram *gap = &got.token_gap;
    assert_true(gap->count == 12 && gap->sum_s == 0.75 && gap->bucket_count == 2);
    assert_true(gap->upper_s[0] == 0.01 && gap->cumulative[0] == 5);
    assert_true(gap->upper_s[1] == 0.1 && gap->cumulative[1] == 11);
    assert_true(isnan(got.ttft.count) && isnan(got.ttft.sum_s) && !got.ttft.bucket_count);
}

TEST(vllm_under_its_old_names)
{
    struct engine_signals got = parse("vllm:gpu_cache_usage_perc 0.9\n"
                                      "vllm:time_to_first_token_seconds_count 3\n"
                                      "vllm:time_per_output_token_seconds_bucket{le=\"0.05\"} 6\n"
                                      "vllm:time_per_output_token_seconds_count 7\n",
                                      "vllm");
    assert_true(got.kv_usage == 0.9 && got.ttft.count == 3 && isnan(got.waiting));
    assert_true(got.token_gap.count == 7 && got.token_gap.cumulative[0] == 6);
}

TEST(sglang_counts_the_ranks_of_one_replica_once)
{
    struct engine_signals got = parse("sglang:num_queue_reqs{dp_rank=\"0\",tp_rank=\"0\"} 3\n"
                                      "sglang:num_queue_reqs{tp_rank=\"1\",dp_rank=\"0\"} 3\n"
                                      "sglang:num_queue_reqs{dp_rank=\"1\",tp_rank=\"2\"} 4\n"
                                      "sglang:num_running_reqs{dp_rank=\"0\",tp_rank=\"0\"} 8\n"
                                      "sglang_token_usage 0.28\n"
                                      "sglang:prompt_tokens_total 11\n"
                                      "sglang:generation_tokens_total 12\n"
                                      "sglang:time_to_first_token_seconds_count 13\n"
                                      "sglang:inter_token_latency_seconds_count 14\n",
                                      "sglang");
    assert_true(got.waiting == 7 && got.running == 8 && got.kv_usage == 0.28 && got.tokens_lag);
    assert_true(got.prompt_tokens == 11 && got.output_tokens == 12);
    assert_true(got.ttft.count == 13 && got.token_gap.count == 14);
}

TEST(sglang_s_queue_is_not_counted_again_by_priority)
{
    struct engine_signals got = parse("sglang:num_queue_reqs{priority=\"\"} 3\n"
                                      "sglang:num_queue_reqs{priority=\"1\"} 3\n"
                                      "sglang:num_running_reqs{priority=\"0\"} 8\n"
                                      "sglang:num_running_reqs{priority=\"\"} 8\n"
                                      "sglang:generation_tokens_total{priority=\"1\"} 12\n",
                                      "sglang");
    assert_true(got.waiting == 3 && got.running == 8 && got.output_tokens == 12);
}

TEST(tgi_keeps_the_lowest_of_too_many_buckets)
{
    AUTO(drop_text) struct text page = {0};
    text_add(&page, "tgi_queue_size 1\ntgi_batch_current_size 2\ntgi_request_input_length_sum 3\n"
                    "tgi_request_input_length_count 99\ntgi_request_generated_tokens_sum 4\n"
                    "tgi_request_mean_time_per_token_duration_count 60\n");
    for (int i = 60; i > 0; i--)
        text_format(&page, "tgi_request_mean_time_per_token_duration_bucket{le=\"%d\"} %d\n", i, i);
    struct engine_signals got = parse(text_str(&page), "tgi");
    assert_true(got.waiting == 1 && got.running == 2 && got.prompt_tokens == 3);
    assert_true(got.output_tokens == 4 && got.tokens_lag && isnan(got.kv_usage));
    assert_true(got.gaps_are_means);
    assert_int_equal(got.token_gap.bucket_count, LATENCY_BUCKETS_MOST);
    for (int i = 0; i < LATENCY_BUCKETS_MOST; i++)
        assert_true(got.token_gap.upper_s[i] == i + 1 && got.token_gap.cumulative[i] == i + 1);
}

TEST(llama_cpp_and_values_that_mean_nothing)
{
    struct engine_signals got = parse("llamacpp:requests_deferred 2\n"
                                      "llamacpp:requests_processing -1\n"
                                      "llamacpp:prompt_tokens_seconds inf\n"
                                      "llamacpp:prompt_tokens_total inf\n"
                                      "llamacpp:tokens_predicted_total 40\n"
                                      "llamacpp:kv_cache_usage_ratio NaN\n",
                                      "llama.cpp");
    assert_true(got.waiting == 2 && got.output_tokens == 40);
    assert_true(isnan(got.running) && isnan(got.prompt_tokens) && isnan(got.kv_usage));
}

TEST(a_bad_page_is_named_and_never_read_as_zero)
{
    static const char *const cases[][2] = {
        {"", "no metrics of"},
        {"<html>vllm:num_requests_waiting 1</html>", "no metrics of"},
        {"vllm:num_requests_waiting 0\ntgi_queue_size 9\n", "both vllm and tgi"},
        {"#\nvllm:num_requests_waiting\n5\n", "line 2: cannot read the value"},
        {"tgi_queue{a=\"1\"} 1\ntgi_queue{a=\"2\"} 1\ntgi_queue_size{} x", "line 3"},
        {"tgi_queue_size 1,5\n", "the value of tgi_queue_size"},
        {"tgi_queue_size 1 many\n", "the value"},
        {"tgi_queue_size{a=\"b\n\"} 1\n", "the labels"},
        {"tgi_queue_size{a=b} 1\n", "the labels"},
        {"vllm:time_to_first_token_seconds_bucket{le=\"0,5\"} 1\n", "'le'"},
    };
    struct error err;
    struct engine_signals signals;
    const char *kind;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(engine_metrics_parse(cases[i][0], &signals, &kind, &err), cases[i][1]);
    const char *whole = "tgi_queue_size{a=\"b\\\"\", c=\"d\"} 1";
    for (size_t length = 0; length < strlen(whole); length++) {
        AUTO(drop_memory) char *cut = xstrndup(whole, length);
        assert_true(engine_metrics_parse(cut, &signals, &kind, &err) < 0);
    }
}

TEST(the_writer_escapes_and_leaves_out_what_is_missing)
{
    AUTO(drop_text) struct text page = {0};
    exposition_family(&page, "a_total", EXPOSITION_COUNTER, "Two\n\"lines\" \\");
    exposition_sample(&page, "a_total", LABELS("none", NULL, "b", "x\"\\\n\xff", "c", ""), 1410e6);
    exposition_sample(&page, "a_total", NULL, NAN);
    exposition_sample(&page, "a_total", NULL, INFINITY);
    assert_string_equal(text_str(&page), "# HELP a_total Two\\n\"lines\" \\\\\n"
                                         "# TYPE a_total counter\n"
                                         "a_total{b=\"x\\\"\\\\\\n?\",c=\"\"} 1410000000\n"
                                         "a_total +Inf\n");
}

RUN_TESTS(CASE(vllm_adds_replicas_and_prefers_the_new_names), CASE(vllm_under_its_old_names),
          CASE(sglang_counts_the_ranks_of_one_replica_once),
          CASE(sglang_s_queue_is_not_counted_again_by_priority),
          CASE(tgi_keeps_the_lowest_of_too_many_buckets),
          CASE(llama_cpp_and_values_that_mean_nothing),
          CASE(a_bad_page_is_named_and_never_read_as_zero),
          CASE(the_writer_escapes_and_leaves_out_what_is_missing))
