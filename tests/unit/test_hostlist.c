#include "support.h"

#include "base/hash.h"
#include "base/hostlist.h"

static void expect_names(const char *list, const char *expected)
{
    struct error err;
    AUTO(drop_strlist) struct strlist names = {0};
    assert_works(hostlist_expand(list, &names, &err));
    AUTO(drop_memory) char *joined = strlist_join(&names, " ");
    assert_string_equal(joined, expected);
}

TEST(the_whole_grammar_expands)
{
    expect_names("n[08-11,2],login", "n08 n09 n10 n11 n2 login");
    expect_names("r[1-2]-g[0-1]x", "r1-g0x r1-g1x r2-g0x r2-g1x");
    expect_names("cpn-m11-16 a.b\n", "cpn-m11-16 a.b");
    expect_names("n[9-10]", "n9 n10");
}

TEST(bad_lists_are_refused_quickly)
{
    static const char *const cases[][2] = {{"n[1-", "never closed"},
                                           {"n[3-1]", "backwards"},
                                           {"n[]", "numbers and ranges"},
                                           {"n[1,]", "numbers and ranges"},
                                           {"n[a]", "numbers and ranges"},
                                           {"n]", "usable name"},
                                           {"$(x)", "usable name"},
                                           {"../n", "usable name"},
                                           {"n[0-999999999][0-999999999]", "more than"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO(drop_strlist) struct strlist names = {0};
        assert_fails(hostlist_expand(cases[i][0], &names, &err), cases[i][1]);
    }
}

TEST(compression_is_short_and_keeps_padding)
{
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, "n010 n008 n009 n012 gpu login9 login10", " ");
    AUTO(drop_memory) char *list = hostlist_compress(&names);
    assert_string_equal(list, "gpu,login[9-10],n[008-010,012]");
}

TEST(any_set_of_names_survives_the_round_trip)
{
    static const char *const stems[] = {"n", "r1n", "a-", ""};
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct error err;
        uint64_t random = seed;
        AUTO(drop_strlist) struct strlist names = {0};
        AUTO(drop_strlist) struct strlist back = {0};
        for (int i = 0; i < 60; i++) {
            uint64_t draw = random_next(&random);
            strlist_adopt(&names, xformat("%s%0*d", stems[draw % 4], (int)(draw >> 8 & 3),
                                          (int)((draw >> 16) % 14)));
        }
        AUTO(drop_memory) char *list = hostlist_compress(&names);
        assert_works(hostlist_expand(list, &back, &err));
        strlist_sort_unique(&names);
        assert_int_equal(back.count, names.count);
        for (size_t i = 0; i < back.count; i++)
            assert_true(strlist_sorted_has(&names, back.items[i]));
    }
}

RUN_TESTS(CASE(the_whole_grammar_expands), CASE(bad_lists_are_refused_quickly),
          CASE(compression_is_short_and_keeps_padding),
          CASE(any_set_of_names_survives_the_round_trip))
