#include "parser/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/quantity.h"
#include "base/text.h"

struct pattern {
    pcre2_code *code;
};

static int pcre_error(int code, struct error *err)
{
    PCRE2_UCHAR message[160];
    pcre2_get_error_message(code, message, sizeof message);
    return error_set(err, ERR_INPUT, "%s", (const char *)message);
}

int pattern_compile(const char *regex, struct pattern **out, struct error *err)
{
    int code;
    PCRE2_SIZE offset;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    AUTO(drop_pattern) struct pattern *pattern = xcalloc(1, sizeof *pattern);
    pattern->code = pcre2_compile((PCRE2_SPTR)regex, PCRE2_ZERO_TERMINATED, PCRE2_MULTILINE, &code,
                                  &offset, context);
    pcre2_compile_context_free(context);
    if (!pattern->code) {
        pcre_error(code, err);
        return error_wrap(err, "not a regular expression, at character %zu", offset);
    }
    uint32_t groups = 0;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    if (groups == 0) {
        error_set(err, ERR_INPUT, "the expression captures nothing");
        return error_hint(err, "put parentheses round the number, as in \"score: (\\\\S+)\"");
    }
    *out = TAKE(pattern);
    return 0;
}

void drop_pattern(struct pattern **pattern)
{
    if (*pattern)
        pcre2_code_free((*pattern)->code);
    free(TAKE(*pattern));
}

void drop_numbers(struct numbers *numbers)
{
    free(numbers->items);
    *numbers = (struct numbers){0};
}

static void drop_match(pcre2_match_data **match)
{
    pcre2_match_data_free(*match);
}

int pattern_find_numbers(const struct pattern *pattern, const char *bytes, size_t length,
                         struct numbers *out, struct error *err)
{
    AUTO(drop_match)
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(pattern->code, NULL);
    for (size_t offset = 0; offset < length;) {
        int groups = pcre2_match(pattern->code, (PCRE2_SPTR)bytes, length, offset, PCRE2_NOTEMPTY,
                                 match, NULL);
        if (groups == PCRE2_ERROR_NOMATCH)
            break;
        if (groups < 0)
            return pcre_error(groups, err);
        const PCRE2_SIZE *spans = pcre2_get_ovector_pointer(match);
        offset = spans[1] > offset ? spans[1] : offset + 1;
        int group = 1;
        while (group < groups && spans[2 * group] == PCRE2_UNSET)
            group++;
        if (group == groups)
            continue;
        AUTO(drop_text) struct text word = {0};
        text_add_printable(&word, bytes + spans[2 * group],
                           spans[2 * group + 1] - spans[2 * group]);
        if (parse_number(text_str(&word), APPEND(out->items, out->count), err) < 0)
            return -1;
    }
    return 0;
}
