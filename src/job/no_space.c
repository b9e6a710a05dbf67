#include "job/no_space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

#define MARK_FILE "no-space"
#define STATUS_FILE "status.json"

bool no_space_is_told(const char *message)
{
    return strstr(message, strerror(ENOSPC)) || strstr(message, strerror(EDQUOT));
}

void no_space_note(const struct job *job, const struct error *failure)
{
    if (!no_space_is_told(failure->message))
        return;
    AUTO(drop_memory) char *mark = path_join(job->folder, MARK_FILE);
    AUTO(drop_memory) char *status = path_join(job->folder, STATUS_FILE);
    /* An empty file needs no block. If it is inodes that have run out, one that we have will do. */
    AUTO(drop_fd) int fd = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        rename(status, mark);
}

bool no_space_noted(const struct job *job)
{
    AUTO(drop_memory) char *mark = path_join(job->folder, MARK_FILE);
    return file_exists(mark);
}

void no_space_clear(const struct job *job)
{
    AUTO(drop_memory) char *mark = path_join(job->folder, MARK_FILE);
    AUTO(drop_memory) char *status = path_join(job->folder, STATUS_FILE);
    AUTO(drop_memory) char *aside = path_join(job->folder, NO_SPACE_STATUS_FILE);
    struct stat info;
    /* A mark that is not empty was the status. */
    if (rename(status, aside) < 0 && stat(mark, &info) == 0 && info.st_size > 0)
        rename(mark, aside);
    unlink(status);
    unlink(mark);
}
