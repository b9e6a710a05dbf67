#include "support.h"

#include "store/results_schema.h"

TEST(a_campaign_of_several_pieces_is_stored_once)
{
    enum { COUNT = RESULTS_PIECE_RUNS + 7 };
    struct error err;
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_runs) struct runs runs = {0};
    for (int i = 1; i <= COUNT; i++) {
        struct run *run = APPEND(runs.items, runs.count);
        *run = (struct run){.id = xformat("run%d", i), .status = RUN_OK, .superseded = i == 1};
        metrics_add(&run->metrics, "score", i, NULL, BETTER_HIGHER);
    }
    assert_works(duck_open_scratch(&duck, &err));
    assert_works(duck_execute(&duck, "BEGIN", &err));
    assert_works(results_schema_create(&duck, "w", &err));
    for (int time = 0; time < 2; time++)
        assert_works(results_schema_put(&duck, "k", NULL, 0, &runs, &err));

    AUTO(duckdb_destroy_result) duckdb_result sums = {0};
    assert_works(duck_query(&duck,
                            "SELECT (SELECT count(*) FROM attempts), count(*), sum(value)"
                            " FROM results WHERE run = 'run' || value::BIGINT",
                            NULL, &sums, &err));
    assert_int_equal(duckdb_value_int64(&sums, 0, 0), COUNT);
    assert_int_equal(duckdb_value_int64(&sums, 1, 0), COUNT - 1);
    assert_int_equal(duckdb_value_int64(&sums, 2, 0), COUNT * (COUNT + 1) / 2 - 1);
}

RUN_TESTS(CASE(a_campaign_of_several_pieces_is_stored_once))
