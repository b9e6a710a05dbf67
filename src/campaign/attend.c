#include "campaign/attend.h"

#include <signal.h>

#include "base/interrupt.h"

#define LOOK_NS (NS_PER_S / 5)

static void on_progress(void *context, const struct progress *progress)
{
    struct attendance *attendance = context;
    attendance->inner.progress(attendance->inner.context, progress);
    if (clock_mono_ns() < attendance->next_look_mono_ns)
        return;
    attendance->next_look_mono_ns = clock_mono_ns() + LOOK_NS;
    follower_beat(&attendance->campaign->follower);
    if (interrupt_signal() || !cancel_is_requested(attendance->campaign->folder))
        return;
    signal(SIGTERM, SIG_DFL); /* our parent may have had it ignored */
    interrupt_watch();
    raise(SIGTERM);
}

static void on_warning(void *context, const struct error *warning)
{
    struct attendance *attendance = context;
    attendance->inner.warn(attendance->inner.context, warning);
}

struct observer attend(struct campaign *campaign, struct observer inner,
                       struct attendance *attendance)
{
    *attendance = (struct attendance){.campaign = campaign, .inner = inner};
    return (struct observer){.progress = on_progress, .warn = on_warning, .context = attendance};
}
