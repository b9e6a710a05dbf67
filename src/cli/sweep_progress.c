#include "cli/sweep_progress.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "cli/command.h"
#include "store/journal.h"

static void pass_output_on(struct sweep_display *display)
{
    static const char *const names[] = {"stdout.txt", "stderr.txt"};
    for (size_t each = 0; each < display->run_count; each++) {
        struct followed_run *run = &display->runs[each];
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            AUTO(drop_memory) char *path = path_join(run->folder, names[i]);
            AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
            char block[16384];
            ssize_t count;
            while (fd >= 0 && !interrupt_signal() &&
                   (count = pread(fd, block, sizeof block, run->offsets[i])) > 0) {
                fwrite(block, 1, (size_t)count, stderr);
                run->offsets[i] += count;
                display->mid_line = block[count - 1] != '\n';
            }
        }
    }
}

static void end_line(struct sweep_display *display)
{
    pass_output_on(display);
    if (display->mid_line)
        fputc('\n', stderr);
    display->mid_line = false;
}

static void follow_run(struct sweep_display *display, const char *target, const char *folder)
{
    size_t place = 0;
    while (place < display->run_count && !str_equal(display->runs[place].target, target))
        place++;
    struct followed_run *run = place < display->run_count
                                   ? &display->runs[place]
                                   : APPEND(display->runs, display->run_count);
    free(run->target);
    free(run->folder);
    *run = (struct followed_run){.target = xstrdup(target), .folder = xstrdup(folder)};
}

static void show_run(struct sweep_display *display, const json_t *event)
{
    const struct job *job = display->job;
    const char *target = json_get_text(event, "target");
    const char *name = json_get_text(event, "name");
    double left_s = fmax(json_get_number(event, "left_s"), 0);
    AUTO(drop_memory) char *left = progress_time_left((int64_t)(left_s * NS_PER_S));
    end_line(display);
    cli_print(stderr, "[%lld/%lld] %s: %s%s\n", (long long)json_get_integer(event, "runs_done"),
              (long long)json_get_integer(event, "runs"), target ? target : "", name ? name : "",
              left);
    if (job->context->sweep->typed && json_get_text(event, "folder"))
        follow_run(display, target, json_get_text(event, "folder"));
}

static void follow_job(struct sweep_display *display)
{
    AUTO(drop_json) json_t *events = json_array();
    struct error unreadable;
    if (journal_read(display->job->folder, &display->journal_offset, events, &unreadable) < 0)
        return;
    for (size_t i = 0; i < json_array_size(events); i++)
        show_run(display, json_array_get(events, i));
    pass_output_on(display);
}

static void show_progress(void *context, const struct progress *progress)
{
    struct sweep_display *display = context;
    if (display->job)
        follow_job(display);
    else
        display->inner.progress(display->inner.context, progress);
}

static void show_warning(void *context, const struct error *warning)
{
    struct sweep_display *display = context;
    display->inner.warn(display->inner.context, warning);
}

struct observer sweep_display_begin(const struct campaign *campaign, struct sweep_display *display)
{
    const struct placement *placement = &campaign->placement;
    *display =
        (struct sweep_display){.job = placement->count == 1 ? &placement->jobs[0].job : NULL};
    display->inner = progress_begin(&display->fleet);
    return (struct observer){show_progress, show_warning, display};
}

void sweep_display_end(struct sweep_display *display)
{
    if (display->job)
        follow_job(display);
    end_line(display);
    progress_clear(&display->fleet);
    for (size_t i = 0; i < display->run_count; i++) {
        free(display->runs[i].target);
        free(display->runs[i].folder);
    }
    free(display->runs);
}
