#include "support.h"

#include "base/file.h"
#include "report/report_file.h"
#include "store/results_db.h"

static void add_results(const char *folder, int count)
{
    struct error err;
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_memory) char *path = path_join(folder, "results.db");
    AUTO(drop_memory) char *sql = xformat("INSERT INTO internal.result (campaign, value)"
                                          " SELECT 'old" SWEEP_SUFFIX "', 1 FROM range(%d)",
                                          count);
    assert_works(duck_open(path, false, &duck, &err));
    assert_works(duck_execute(&duck, sql, &err));
}

TEST(only_a_small_campaign_and_store_get_a_report_unasked)
{
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *page = path_join(folder, REPORT_FILE);
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_results_update) struct results_update update = {0};
    assert_works(workspace_locate(folder, NULL, &workspace, &err));
    assert_works(workspace_open(&workspace, true, &err));
    assert_works(results_db_update(&workspace, true, &update, &err));
    add_results(folder, 200000);
    assert_fails(report_file_write_if_small(&workspace, 20001, &err), "the campaign is large");
    assert_false(file_exists(page));
    assert_works(report_file_write_if_small(&workspace, 20000, &err));
    assert_true(file_exists(page));

    add_results(folder, 1);
    assert_fails(report_file_write_if_small(&workspace, 1, &err), "the workspace is large");
    assert_works(report_file_write(&workspace, &err));
}

RUN_TESTS(CASE(only_a_small_campaign_and_store_get_a_report_unasked))
