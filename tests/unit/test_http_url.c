#include "base/http.h"
#include "support.h"

TEST(urls_are_split_and_made_comparable)
{
    static const char *const cases[][3] = {
        {"HTTPS://BMC-7.Example:443", "https://bmc-7.example", "/"},
        {"http://host:443/a b#part", "http://host:443", "/a%20b"},
        {"https://[::1]:8443?x=1", "https://[::1]:8443", "/?x=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO(drop_http_url) struct http_url url = {0};
        assert_works(http_url_parse(cases[i][0], &url, &err));
        assert_string_equal(url.origin, cases[i][1]);
        assert_string_equal(url.path, cases[i][2]);
    }
}

TEST(bad_urls_are_refused_without_being_quoted)
{
    static const char *const cases[][2] = {
        {"bmc7", "must start with"},
        {"file:///sesame", "must start with"},
        {"https://me:sesame@bmc", "must not hold a user"},
        {"https://me:ses/ame@bmc", "not valid"},
        {"https://", "not valid"},
        {"https://a:", "not valid"},
        {"https://a:65536", "not valid"},
        {"https://a:-1", "not valid"},
        {"https://a\\b", "not valid"},
        {"https://[::1", "not valid"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct http_url url;
        assert_fails(http_url_parse(cases[i][0], &url, &err), cases[i][1]);
        assert_null(strstr(err.message, "ses"));
    }
}

TEST(links_never_leave_the_server)
{
    struct error err;
    AUTO(drop_http_url) struct http_url base = {0};
    assert_works(http_url_parse("https://bmc", &base, &err));
    static const char *const same[] = {"/a", "/a#/0", "https://BMC:443/a", "//bmc/a"};
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        AUTO(drop_memory) char *path = NULL;
        assert_works(http_url_follow(&base, same[i], &path, &err));
        assert_string_equal(path, "/a");
    }
    char *path;
    static const char *const other[] = {"http://bmc/a", "https://bmc:444/a", "//bmc.other/a"};
    for (size_t i = 0; i < COUNT_OF(other); i++)
        assert_fails(http_url_follow(&base, other[i], &path, &err), "another server");
    static const char *const broken[] = {"", "@other/a", ".other/a", "https://bmc@other/"};
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_fails(http_url_follow(&base, broken[i], &path, &err), "neither a path");
}

TEST(query_values_are_escaped)
{
    AUTO(drop_text) struct text url = {0};
    http_url_add_escaped(&url, "a_b{c=\"d+&\"} \xc3\xa4");
    assert_string_equal(url.data, "a_b%7Bc%3D%22d%2B%26%22%7D%20%C3%A4");
}

RUN_TESTS(CASE(urls_are_split_and_made_comparable), CASE(bad_urls_are_refused_without_being_quoted),
          CASE(links_never_leave_the_server), CASE(query_values_are_escaped))
