#include "job/no_space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"

#define MARK_FILE "no-space"
#define STATUS_FILE "status.json"

void no_space_note(const struct job *job, const struct error *failure)
{
    if (!strstr(failure->message, strerror(ENOSPC)) && !strstr(failure->message, strerror(EDQUOT)))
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
    unlink(status);
    unlink(mark);
}
