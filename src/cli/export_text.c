#include "cli/export_text.h"

#include <sys/stat.h>

#include "base/file.h"
#include "campaign/catalog.h"
#include "cli/store_access.h"
#include "report/junit.h"
#include "report/metrics.h"
#include "store/publish.h"

static int replace_file(const char *path, const struct text *contents, struct error *err)
{
    struct stat info;
    /* A link is followed, since renaming would replace the link itself. */
    AUTO(drop_memory) char *real = realpath(path, NULL);
    if (stat(path, &info) == 0 &&
        (!S_ISREG(info.st_mode) || !real || str_starts(path, "/dev/std"))) {
        error_set(err, ERR_INPUT, "'%s' is not a plain file", path);
        return error_hint(err, "name a file, which will be replaced");
    }
    if (publish_text(real ? real : path, contents, err) == 0)
        return 0;
    err->kind = err->kind == ERR_UNAVAILABLE ? ERR_INPUT : err->kind;
    return error_hint(err, "its folder must exist, have room, and be writable by you");
}

int export_metrics(const struct invocation *call, const char *path, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_text) struct text metrics = {0};
    if (store_open(call, &workspace, &duck, err) < 0 ||
        metrics_make(&workspace, &duck, &metrics, err) < 0)
        return -1;
    return replace_file(path, &metrics, err);
}

static int find_check(const struct workspace *workspace, const char *word, char **id,
                      struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    if (!word && catalog_list(workspace, &ids, err) < 0)
        return -1;
    for (size_t i = 0; i < ids.count; i++)
        word = campaign_is_sweep(ids.items[i]) ? word : ids.items[i];
    if (word)
        return catalog_find(workspace, word, id, err);
    error_set(err, ERR_INPUT, "there is no check in %s", workspace->root);
    return error_hint(err, "only 'rackdyno check' gives a verdict; imports and sweeps have none");
}

static int write_junit(const struct workspace *workspace, const char *campaign, const char *path,
                       struct error *err)
{
    AUTO(drop_text) struct text xml = {0};
    return junit_make(workspace, campaign, &xml, err) < 0 ? -1 : replace_file(path, &xml, err);
}

static int write_unfinished(const char *reason, const char *path, struct error *err)
{
    AUTO(drop_text) struct text xml = {0};
    junit_make_unfinished(reason, &xml);
    return replace_file(path, &xml, err);
}

int export_junit(const struct invocation *call, const char *word, const char *path, char **id,
                 struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        workspace_open(&workspace, false, err) < 0 || find_check(&workspace, word, id, err) < 0)
        return -1;
    return write_junit(&workspace, *id, path, err);
}

int junit_begin(const char *path, bool detach, struct error *err)
{
    if (path && detach) {
        error_set(err, ERR_INPUT, "--junit needs the verdict, which --detach does not wait for");
        return error_hint(err, "give --junit to the 'rackdyno resume' that follows");
    }
    if (path && write_unfinished("the check is still running, or was killed", path, err) < 0)
        return error_wrap(err, "--junit");
    return 0;
}

int junit_end(const char *path, const struct workspace *workspace, const char *campaign, int status,
              struct error *err)
{
    struct error cause;
    if (!path)
        return status;
    AUTO(drop_memory) char *failure = status < 0 ? error_sentence(err) : NULL;
    if ((failure ? write_unfinished(failure, path, &cause)
                 : write_junit(workspace, campaign, path, &cause)) == 0)
        return status;
    cli_report("error: --junit", &cause);
    return status < 0 ? status : EXIT_UNFINISHED;
}
