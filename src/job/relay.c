#include "job/relay.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"

/* A line is "rackdyno-relay NODE +PIECE", with '.' in the place of '+' for the last piece. Slurm
 * forwards a task's output in blocks of 1,024 bytes. */
#define MARK "rackdyno-relay "
enum { PIECE_BYTES = 700, LONGEST_LINE = 1024 };

bool relay_send(const char *node, const json_t *message)
{
    AUTO(drop_memory) char *text = json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII);
    size_t length = text ? strlen(text) : 0;
    for (size_t at = 0; at < length; at += PIECE_BYTES) {
        printf(MARK "%s %c%.*s\n", node, at + PIECE_BYTES < length ? '+' : '.', PIECE_BYTES,
               text + at);
        if (fflush(stdout) != 0)
            return false;
    }
    return true;
}

static void take_line(const char *line, json_t *begun, json_t *whole)
{
    const char *name = str_starts(line, MARK) ? line + strlen(MARK) : NULL;
    const char *space = name ? strchr(name, ' ') : NULL;
    if (!space || !space[1])
        return;
    AUTO(drop_memory) char *node = xstrndup(name, (size_t)(space - name));
    const char *before = json_get_text(begun, node);
    AUTO(drop_memory) char *text = xformat("%s%s", before ? before : "", space + 2);
    json_object_del(begun, node);
    if (space[1] == '.')
        json_object_set_new(whole, node, json_loads(text, 0, NULL));
    else if (strlen(text) < MIB)
        json_put_text(begun, node, text);
}

json_t *relay_gather(int fd, size_t count, int64_t deadline_mono_ns)
{
    json_t *whole = json_object();
    AUTO(drop_json) json_t *begun = json_object();
    char line[LONGEST_LINE + 1];
    size_t length = 0;
    while (fd >= 0 && json_object_size(whole) < count && clock_mono_ns() < deadline_mono_ns &&
           !interrupt_signal()) {
        struct pollfd watch = {.fd = fd, .events = POLLIN};
        char block[16384];
        if (poll(&watch, 1, 100) <= 0)
            continue;
        ssize_t size = read(fd, block, sizeof block);
        if (size <= 0)
            break;
        for (ssize_t i = 0; i < size; i++) {
            if (block[i] == '\n') {
                line[length] = '\0';
                take_line(line, begun, whole);
                length = 0;
            } else if (length < LONGEST_LINE) {
                line[length++] = block[i];
            }
        }
    }
    return whole;
}
