#include "campaign/daemon_crew.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/capture.h"
#include "base/clock.h"
#include "base/env.h"

#define VET_LIMIT_NS NS_PER_MIN
#define STOP_GRACE_NS (30 * NS_PER_S)

void crew_log(const struct crew *crew, const char *event, const char *plan, const char *campaign,
              json_t *more, const char *format, ...)
{
    AUTO(drop_text) struct text message = {0};
    AUTO(drop_json) json_t *json = json_document();
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);
    json_put_time(json, "time", clock_utc_ns());
    json_put_text(json, "event", event);
    json_put_text(json, "plan", plan);
    json_put_text(json, "campaign", campaign);
    json_put_text(json, "message", text_str(&message));
    json_object_update(json, more);
    json_decref(more);
    crew->log(json);
}

void crew_note_status(struct crew *crew, int status)
{
    status = status > CHILD_UNFINISHED ? CHILD_UNFINISHED : status;
    crew->status = status > crew->status ? status : crew->status;
}

void crew_log_error(struct crew *crew, const char *plan, const struct error *cause)
{
    AUTO(drop_memory) char *sentence = error_sentence(cause);
    crew_log(crew, "error", plan, NULL, NULL, "%s", sentence);
    crew_note_status(crew, CHILD_UNFINISHED);
}

static void spell_command(const struct crew *crew, const char *const *words, struct strlist *argv)
{
    strlist_add(argv, crew->program);
    for (; *words; words++)
        strlist_add(argv, *words);
    strlist_adopt(argv, xformat("--dir=%s", crew->workspace->root));
    if (!str_equal(crew->workspace->db_folder, crew->workspace->root))
        strlist_adopt(argv, xformat("--db-dir=%s", crew->workspace->db_folder));
    strlist_add(argv, "--format=json");
}

static void drop_answer(struct errand *errand)
{
    if (errand->answer_fd > 0)
        close(errand->answer_fd);
    errand->answer_fd = 0;
}

int errand_start(const struct crew *crew, const char *const *words, bool answered,
                 struct errand *errand, struct error *err)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    AUTO(drop_strlist) struct strlist env = {0};
    spell_command(crew, words, &argv);
    env_copy_ours(&env);
    /* A progress bar would be drawn over the log. */
    if (isatty(STDERR_FILENO))
        env_set(&env, "TERM", "dumb");
    drop_answer(errand);
    if (answered && (errand->answer_fd = memfd_create("answer", MFD_CLOEXEC)) < 0)
        return error_from_errno(err, errno, "cannot start '%s'", words[0]);
    struct spawn spawn = {.argv = argv.items,
                          .env = &env,
                          .stdin_fd = SPAWN_NULL,
                          .stdout_fd = answered ? errand->answer_fd : SPAWN_NULL,
                          .own_session = true,
                          .die_with_us = true};
    return process_start(&spawn, &errand->pid, err);
}

bool errand_ended(struct errand *errand, int *status)
{
    if (!errand->pid || waitpid(errand->pid, status, WNOHANG) != errand->pid)
        return false;
    errand->pid = 0;
    return true;
}

static size_t read_block(void *block, size_t size, void *fd)
{
    return (size_t)read(*(int *)fd, block, size);
}

json_t *errand_take_answer(struct errand *errand)
{
    json_t *answer = errand->answer_fd > 0 && lseek(errand->answer_fd, 0, SEEK_SET) == 0
                         ? json_load_callback(read_block, &errand->answer_fd, 0, NULL)
                         : NULL;
    drop_answer(errand);
    return answer;
}

void drop_errand(struct errand *errand)
{
    if (errand->pid)
        process_stop(errand->pid, STOP_GRACE_NS);
    errand->pid = 0;
    drop_answer(errand);
}

int crew_vet(const struct crew *crew, const char *path, const char *copy, struct error *err)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    AUTO(drop_captured) struct captured done = {0};
    const char *words[] = {"check", path, "--dry-run", copy ? "--plan-copy" : NULL, copy, NULL};
    spell_command(crew, words, &argv);
    if (process_capture((struct spawn){.argv = argv.items}, VET_LIMIT_NS, &done, err) < 0) {
        err->kind = ERR_SYSTEM;
        return -1;
    }
    if (done.timed_out || process_exit_status(done.status) != CHILD_BAD_INPUT)
        return captured_check(&done, "check --dry-run", err);
    error_set(err, ERR_INPUT, "'check --dry-run' refuses it");
    strlist_split(&lines, text_str(&done.err), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        if (str_starts(lines.items[i], "error: "))
            error_set(err, ERR_INPUT, "%s", lines.items[i] + strlen("error: "));
        if (str_starts(lines.items[i], "hint: "))
            error_hint(err, "%s", lines.items[i] + strlen("hint: "));
    }
    return -1;
}
