#include "serving/stream.h"
#include "support.h"

static void feed(struct stream *stream, const char *text, int64_t now_ns)
{
    stream_take(stream, text, strlen(text), now_ns);
}

TEST(events_may_be_cut_anywhere_and_end_in_any_way)
{
    static const char *const lines[] = {
        ": ping",
        "",
        "event: message",
        "data: {\"choices\":[{\"delta\":{\"role\":\"assistant\",\"content\":\"\"}}]}",
        "",
        "data:{\"choices\":[{\"delta\":{\"reasoning_content\":\"\xc3\xa9\"}}],\"usage\":null}",
        "",
        "data: {\"choices\":",
        "data: [{\"text\":\"\\u0000\",\"finish_reason\":null}],\"error\":null}",
        "",
        "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":5}}",
        "",
        "data: [DONE]"};
    static const char *const ends[] = {"\n", "\r\n", "\r"};
    for (size_t e = 0; e < COUNT_OF(ends); e++) {
        AUTO(drop_text) struct text body = {0};
        for (size_t i = 0; i < COUNT_OF(lines); i++)
            text_format(&body, "%s%s", lines[i], ends[e]);
        for (size_t cut = 0; cut <= body.length; cut++) {
            AUTO(drop_stream) struct stream stream = {0};
            assert_true(stream_take(&stream, body.data, cut, 1));
            assert_true(stream_take(&stream, body.data + cut, body.length - cut, 2));
            assert_false(stream.finished);
            stream_end(&stream, 3);
            assert_true(stream.finished);
            assert_int_equal(stream.chunks, 2);
            assert_int_equal(stream.prompt_tokens, 9);
            assert_int_equal(stream.output_tokens, 5);
        }
    }
}

TEST(only_text_is_timed)
{
    AUTO(drop_stream) struct stream stream = {0};
    feed(&stream, "data: {\"choices\":[{\"delta\":{\"role\":\"assistant\"}}]}\n\n", 1);
    feed(&stream, "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n", 2);
    feed(&stream, "data: {\"choices\":[{\"delta\":{\"content\":\"b\"}}]}\n\n", 3);
    feed(&stream, "data: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n", 4);
    feed(&stream, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"length\"}]}\n\n", 5);
    assert_int_equal(stream.chunks, 2);
    assert_int_equal(stream.first_ns, 2);
    assert_int_equal(stream.last_ns, 3);
    assert_true(stream.finished && stream.reached_length);
}

TEST(the_last_token_is_found_in_each_engines_stream)
{
    /* Four tokens, an event each nanosecond from 1. Those without text are special ones. */
    static const struct {
        const char *events[6];
        int64_t last_token_ns;
    } cases[] = {
        /* vLLM, which sends no event for a token without text. */
        {{"{'choices':[{'text':'a','finish_reason':null,'stop_reason':null}],'usage':null}",
          "{'choices':[{'text':'b','finish_reason':null,'stop_reason':null}],'usage':null}",
          "{'choices':[{'text':'','finish_reason':'length','stop_reason':null}],'usage':null}",
          "{'choices':[],'usage':{'prompt_tokens':9,'completion_tokens':4}}", "[DONE]"},
         3},
        /* SGLang's chat. */
        {{"{'choices':[{'delta':{'role':'assistant','content':''},'finish_reason':null}]}",
          "{'choices':[{'delta':{'role':null,'content':'a','tool_calls':null}}],'usage':null}",
          "{'choices':[{'delta':{'role':null,'content':'b','tool_calls':null}}],'usage':null}",
          "{'choices':[{'delta':{'content':null},'finish_reason':'length','matched_stop':null}]}",
          "{'choices':[],'usage':{'prompt_tokens':9,'completion_tokens':4}}", "[DONE]"},
         4},
        /* TGI, whose reason is empty until the last token, which comes with the counts. */
        {{"{'choices':[{'text':'a','finish_reason':''}]}",
          "{'choices':[{'text':'b','finish_reason':''}]}",
          "{'choices':[{'text':'c','finish_reason':''}]}",
          ("{'choices':[{'text':'d','finish_reason':'eos_token'}],"
           "'usage':{'prompt_tokens':9,'completion_tokens':4}}"),
          "[DONE]"},
         4},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_stream) struct stream stream = {0};
        for (size_t j = 0; j < COUNT_OF(cases[i].events) && cases[i].events[j]; j++) {
            AUTO(drop_memory) char *event = xformat("data: %s\n\n", cases[i].events[j]);
            for (char *quote; (quote = strchr(event, '\''));)
                *quote = '"';
            feed(&stream, event, (int64_t)j + 1);
        }
        assert_true(stream.finished && !stream.error);
        assert_int_equal(stream.output_tokens, 4);
        assert_int_equal(stream_last_token_ns(&stream), cases[i].last_token_ns);
    }
}

TEST(an_event_that_is_nearly_like_the_last_is_read_in_full)
{
    AUTO(drop_stream) struct stream stream = {0};
    feed(&stream, "data: {\"choices\":[{\"text\":\"a\"}]}\n\n", 1);
    feed(&stream, "data: {\"choices\":[{\"text\":\"\\\"}]}\\\\\"}]}\n\n", 2);
    feed(&stream, "data: {\"choices\":[{\"text\":\"\"}]}\n\n", 3);
    assert_int_equal(stream.chunks, 2);
    feed(&stream, "data: {\"choices\":[{\"text\":\"a\"}]}\n\n", 4);
    feed(&stream, "data: {\"choices\":[{\"text\":\"a\",\"finish_reason\":\"stop\"}]}\n\n", 5);
    assert_int_equal(stream.chunks, 4);
    assert_true(stream.finished);
    assert_null(stream.error);
    feed(&stream, "data: {\"choices\":[{\"text\":\"a\\\n\n", 6);
    assert_contains(stream.error, "not a JSON object");
}

TEST(errors_inside_a_stream_are_noticed)
{
    static const char *const cases[][2] = {
        {"data: {\"error\":{\"message\":\"no memory\"}}\n\n", "no memory"},
        {"data: {\"error\":\"overloaded\",\"error_type\":\"x\"}\n\n", "overloaded"},
        {"data: {\"object\":\"error\",\"message\":\"too long\"}\n\n", "too long"},
        {"error: {\"message\":\"context\"}\n\n", "context"},
        {"data: {\"choices\":[{\"text\":\"\",\"finish_reason\":\"abort\"}]}\n\n", "gave up"},
        {"data: {\"choices\":[{\"te\n\n", "not a JSON object"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_stream) struct stream stream = {0};
        assert_false(stream_take(&stream, cases[i][0], strlen(cases[i][0]), 1));
        assert_contains(stream.error, cases[i][1]);
    }
}

TEST(an_endless_line_is_given_up)
{
    AUTO(drop_stream) struct stream stream = {0};
    char piece[4096];
    memset(piece, 'x', sizeof piece);
    for (int i = 0; i < 1100; i++)
        stream_take(&stream, piece, sizeof piece, 1);
    assert_contains(stream.error, "larger");
}

RUN_TESTS(CASE(events_may_be_cut_anywhere_and_end_in_any_way), CASE(only_text_is_timed),
          CASE(the_last_token_is_found_in_each_engines_stream),
          CASE(an_event_that_is_nearly_like_the_last_is_read_in_full),
          CASE(errors_inside_a_stream_are_noticed), CASE(an_endless_line_is_given_up))
