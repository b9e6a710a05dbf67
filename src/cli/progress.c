#include "cli/progress.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/env.h"
#include "base/quantity.h"
#include "cli/command.h"

enum { BAR_WIDTH = 20 };

void progress_clear(struct progress_display *display)
{
    if (display->drawn)
        fputs("\r\033[K", stderr);
    display->drawn = false;
}

static void draw(struct progress_display *display, const struct progress *progress,
                 const char *words)
{
    struct winsize size = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    int filled = progress->runs ? (int)(BAR_WIDTH * progress->runs_done / progress->runs) : 0;
    AUTO(drop_memory) char *line =
        xformat("[%.*s%*s] %s", filled, "####################", BAR_WIDTH - filled, "", words);
    /* A line that wraps could not be redrawn. */
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
    display->drawn = true;
}

char *progress_time_left(int64_t left_ns)
{
    int64_t seconds = (left_ns + NS_PER_S - 1) / NS_PER_S;
    return seconds ? xformat("; about %s left", format_duration(seconds * NS_PER_S).text)
                   : xformat("");
}

static void show_progress(void *context, const struct progress *progress)
{
    struct progress_display *display = context;
    int64_t now_ns = clock_mono_ns();
    if (now_ns < display->next_mono_ns ||
        (!display->terminal && memcmp(progress, &display->shown, sizeof *progress) == 0))
        return;
    display->shown = *progress;
    display->next_mono_ns = now_ns + (display->terminal ? NS_PER_S / 10 : NS_PER_MIN);
    int64_t seconds = (now_ns - display->start_mono_ns) / NS_PER_S;
    AUTO(drop_memory) char *left = progress_time_left(progress->left_ns);
    AUTO(drop_memory) char *words = xformat(
        "%zu/%zu runs; jobs: %zu running, %zu waiting; %s%s", progress->runs_done, progress->runs,
        progress->jobs_running, progress->jobs_queued + progress->jobs_waiting,
        seconds ? format_duration(seconds * NS_PER_S).text : "0s", left);
    if (display->terminal)
        draw(display, progress, words);
    else
        fprintf(stderr, "%s\n", words);
}

static void show_warning(void *context, const struct error *warning)
{
    progress_clear(context);
    cli_report("warning", warning);
}

struct observer progress_begin(struct progress_display *display)
{
    *display = (struct progress_display){.start_mono_ns = clock_mono_ns(),
                                         .terminal = isatty(STDERR_FILENO) &&
                                                     !str_equal(env_get("TERM"), "dumb")};
    display->next_mono_ns = display->start_mono_ns + (display->terminal ? 0 : NS_PER_MIN);
    return (struct observer){show_progress, show_warning, display};
}
