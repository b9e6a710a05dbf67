#include "support.h"

#include <fcntl.h>

#include "base/env.h"
#include "base/file.h"
#include "base/text.h"

bool check_contains(const char *text, const char *words)
{
    if (text && strstr(text, words))
        return true;
    print_error("'%s' is not in '%s'\n", words, text ? text : "(null)");
    return false;
}

bool check_near(double value, double expected, double tolerance)
{
    if (fabs(value - expected) <= tolerance)
        return true;
    print_error("%.12g is not within %g of %.12g\n", value, tolerance, expected);
    return false;
}

char *scratch_new(void)
{
    char *folder = path_join(env_get("TMPDIR") ? env_get("TMPDIR") : "/tmp", "rackdyno-XXXXXX");
    assert_non_null(mkdtemp(folder));
    return folder;
}

void drop_scratch(char **folder)
{
    file_remove(*folder);
    free(*folder);
}

void scratch_write(const char *folder, const char *path, const char *contents)
{
    struct error err;
    AUTO(drop_memory) char *file = path_join(folder, path);
    AUTO(drop_memory) char *parent = path_parent(file);
    assert_works(folder_make(parent, &err));
    /* A fake /proc has links to real programs and devices, and the tests may run as root. */
    AUTO(drop_memory) char *real_folder = realpath(folder, NULL);
    AUTO(drop_memory) char *real_parent = realpath(parent, NULL);
    assert_true(real_folder && real_parent && str_starts(real_parent, real_folder));
    AUTO(drop_fd) int fd = open(file, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    assert_true(fd >= 0);
    assert_works(fd_write_all(fd, contents, strlen(contents), &err));
    assert_int_equal(ftruncate(fd, (off_t)strlen(contents)), 0);
}

struct host *scratch_host(const char *folder)
{
    struct error err;
    struct host *host = NULL;
    setenv("RACKDYNO_SYSROOT", folder, 1);
    assert_works(host_open(&host, &err));
    unsetenv("RACKDYNO_SYSROOT");
    return host;
}

char *shared_data(const char *path)
{
    if (!folder_exists(SHARED_DATA)) {
        print_message("skipped: there is no ../shared/data\n");
        skip();
    }
    return path_join(SHARED_DATA, path);
}
