#include "parser/fio_groups.h"

const char *const fio_directions[FIO_DIRECTIONS] = {"read", "write", "trim"};

int fio_group_open(struct fio_groups *groups, double number, size_t *out, struct error *err)
{
    if (!(number >= 0 && number < FIO_MOST_GROUPS)) {
        error_set(err, ERR_INPUT, "a job is in none of the groups 0 to %d", FIO_MOST_GROUPS - 1);
        return error_hint(err, "split the job file");
    }
    *out = (size_t)number;
    if (*out >= groups->count)
        groups->count = *out + 1;
    return 0;
}
