/* What must hold for any host list, quantity or counter, on inputs drawn from fixed seeds. Each
 * input is made from a known answer, so the parser is never its own judge. */
#include "support.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/hostlist.h"
#include "base/quantity.h"
#include "meter/counter.h"
#include "site/integrator.h"

enum { SEEDS = 1000 };

static uint64_t below(uint64_t *random, uint64_t bound)
{
    return random_next(random) % bound;
}

/* Adds a stem and brackets to `list`, and each of their numbers to each of `names`. */
static void add_brackets(uint64_t *random, struct text *list, struct strlist *names)
{
    static const char *const stems[] = {"n", "r1x", "a-", "b."};
    const char *stem = stems[below(random, COUNT_OF(stems))];
    AUTO(drop_strlist) struct strlist endings = {0};
    text_format(list, "%s[", stem);
    for (uint64_t ranges = 1 + below(random, 2); ranges-- > 0;) {
        int width = (int)below(random, 5);
        uint64_t first = below(random, 2) ? below(random, 12) : 97 + below(random, 4);
        uint64_t last = first + below(random, 4);
        text_format(list, "%0*" PRIu64, width, first);
        if (last > first || below(random, 2))
            text_format(list, "-%0*" PRIu64, width, last);
        text_add(list, ranges ? "," : "]");
        for (uint64_t index = first; index <= last; index++)
            strlist_adopt(&endings, xformat("%s%0*" PRIu64, stem, width, index));
    }
    AUTO(drop_strlist) struct strlist starts = *names;
    *names = (struct strlist){0};
    for (size_t i = 0; i < starts.count; i++)
        for (size_t j = 0; j < endings.count; j++)
            strlist_adopt(names, xformat("%s%s", starts.items[i], endings.items[j]));
}

TEST(a_host_list_gives_the_names_that_it_was_made_from)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct error err;
        uint64_t random = seed;
        AUTO(drop_text) struct text list = {0};
        AUTO(drop_strlist) struct strlist expected = {0};
        for (uint64_t patterns = 1 + below(&random, 3); patterns-- > 0;) {
            AUTO(drop_strlist) struct strlist some = {0};
            strlist_add(&some, "");
            for (uint64_t brackets = 1 + below(&random, 2); brackets-- > 0;)
                add_brackets(&random, &list, &some);
            strlist_add_all(&expected, &some);
            text_add(&list, !patterns ? "" : below(&random, 2) ? "," : " \n");
        }
        AUTO(drop_strlist) struct strlist names = {0};
        assert_works(hostlist_expand(list.data, &names, &err));
        AUTO(drop_memory) char *got = strlist_join(&names, " ");
        AUTO(drop_memory) char *wanted = strlist_join(&expected, " ");
        assert_string_equal(got, wanted);
        assert_near(hostlist_count(list.data), (double)expected.count, 0);
    }
}

TEST(a_foreign_character_anywhere_spoils_a_host_list)
{
    static const char list[] = "r[01-03,7]n[1-2].ib,login";
    static const char foreign[] = "$`'\"\\/;&|<>(){}*?!#~=%+:@\xc3\xa9\x01";
    for (size_t at = 0; at < sizeof list; at++) {
        for (const char *letter = foreign; *letter; letter++) {
            struct error err;
            AUTO(drop_strlist) struct strlist names = {0};
            AUTO(drop_memory) char *spoilt = xformat("%.*s%c%s", (int)at, list, *letter, list + at);
            assert_fails(hostlist_expand(spoilt, &names, &err), "host list");
        }
    }
}

TEST(a_duration_is_the_sum_of_its_parts_and_survives_printing)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"d", 24 * NS_PER_H}, {"h", NS_PER_H},   {"m", NS_PER_MIN}, {"min", NS_PER_MIN},
                 {"s", NS_PER_S},      {"ms", NS_PER_MS}, {"us", NS_PER_US}};
    for (uint64_t seed = 0; seed < 5 * SEEDS; seed++) {
        struct error err;
        uint64_t random = seed;
        AUTO(drop_text) struct text text = {0};
        int64_t expected_ns = 0;
        for (uint64_t parts = 1 + below(&random, 3); parts-- > 0;) {
            size_t unit = below(&random, COUNT_OF(units));
            int hundredths = (int)below(&random, 3000);
            text_format(&text, "%d.%02d%s%s", hundredths / 100, hundredths % 100,
                        below(&random, 2) ? " " : "", units[unit].name);
            expected_ns += units[unit].ns / 100 * hundredths;
        }
        int64_t duration_ns;
        assert_works(parse_duration_ns(text.data, &duration_ns, &err));
        assert_true(llabs(duration_ns - expected_ns) <= 1);
        assert_works(parse_duration_ns(format_duration(expected_ns).text, &duration_ns, &err));
        assert_true(llabs(duration_ns - expected_ns) <= expected_ns / 100);
    }
}

TEST(sizes_and_numbers_are_read_exactly)
{
    static const char *const decimal[] = {"B", "kB", "MB", "GB", "TB"};
    static const char *const binary[] = {"", "KiB", "M", "GiB", "T"};
    for (uint64_t seed = 0; seed < 5 * SEEDS; seed++) {
        struct error err;
        uint64_t random = seed;
        size_t power = below(&random, COUNT_OF(decimal));
        bool in_thousands = below(&random, 2);
        int64_t expected = (int64_t)below(&random, 5000);
        AUTO(drop_memory) char *size =
            xformat("%" PRId64 "%s", expected, (in_thousands ? decimal : binary)[power]);
        while (power-- > 0)
            expected *= in_thousands ? 1000 : 1024;
        int64_t whole;
        assert_works(parse_size_bytes(size, &whole, &err));
        assert_int_equal(whole, expected);

        expected = (int64_t)random_next(&random);
        AUTO(drop_memory) char *digits = xformat("%" PRId64, expected);
        assert_works(parse_integer(digits, &whole, &err));
        assert_int_equal(whole, expected);

        double value = ldexp((double)expected, (int)below(&random, 200) - 150);
        double back;
        assert_works(parse_number(format_number(value).text, &back, &err));
        assert_near(back, value, fabs(value) * 5.01e-4);
    }
}

TEST(a_counter_loses_nothing_however_often_it_wraps)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct error err;
        uint64_t random = seed;
        /* From two bits to nearly 64, and not only powers of two. */
        uint64_t range = (random_next(&random) >> below(&random, 62)) | 2;
        struct counter counter = {.range = range, .safe_ns = NS_PER_MIN};
        uint64_t raw = below(&random, range);
        uint64_t total = 0;
        for (int64_t second = 0; second < 100; second++) {
            assert_works(counter_advance(&counter, raw, second * NS_PER_S, &err));
            assert_int_equal(counter.total, total);
            uint64_t step = below(&random, 4) ? below(&random, range) : below(&random, 2);
            raw = (uint64_t)(((unsigned __int128)raw + step) % range);
            total += step;
        }
    }
}

TEST(a_step_that_cannot_be_known_is_a_break_and_adds_nothing)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct error err;
        uint64_t random = seed;
        struct counter counter = {.safe_ns = NS_PER_MIN};
        uint64_t raw = 1000, total = 0;
        unsigned breaks = 0;
        int64_t now_ns = 0;
        assert_works(counter_advance(&counter, raw, now_ns, &err));
        for (int i = 0; i < 50; i++) {
            bool reset = raw > 0 && below(&random, 10) == 0;
            bool late = below(&random, 10) == 0;
            uint64_t step = below(&random, 1000);
            raw = reset ? below(&random, raw) : raw + step;
            now_ns += NS_PER_MIN + late;
            total += reset || late ? 0 : step;
            breaks += reset || late;
            assert_int_equal(counter_advance(&counter, raw, now_ns, &err) < 0, reset || late);
        }
        assert_int_equal(counter.total, total);
        assert_int_equal(counter.breaks, breaks);
    }
}

TEST(a_site_meter_that_wraps_gives_the_energy_that_was_used)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed;
        uint64_t wrap_j = 20000 + below(&random, 1000000);
        uint64_t start_j = below(&random, wrap_j), used_j = 0;
        struct integrator integrator = {.period = ALL_TIME, .sum.kind = READING_ENERGY_J};
        for (int64_t second = 0; second < 200; second++) {
            used_j += second ? 800 + below(&random, 400) : 0;
            integrator_add(&integrator,
                           &(struct site_reading){.utc_ns = (1900000000 + second) * NS_PER_S,
                                                  .kind = READING_ENERGY_J,
                                                  .value = (double)((start_j + used_j) % wrap_j),
                                                  .wrap_j = (double)wrap_j});
        }
        struct integral sum = integrator_finish(&integrator);
        assert_near(sum.energy_j, (double)used_j, 1e-6);
        assert_int_equal(sum.wraps, (start_j + used_j) / wrap_j);
        assert_int_equal(sum.resets, 0);
    }
}

RUN_TESTS(CASE(a_host_list_gives_the_names_that_it_was_made_from),
          CASE(a_foreign_character_anywhere_spoils_a_host_list),
          CASE(a_duration_is_the_sum_of_its_parts_and_survives_printing),
          CASE(sizes_and_numbers_are_read_exactly),
          CASE(a_counter_loses_nothing_however_often_it_wraps),
          CASE(a_step_that_cannot_be_known_is_a_break_and_adds_nothing),
          CASE(a_site_meter_that_wraps_gives_the_energy_that_was_used))
