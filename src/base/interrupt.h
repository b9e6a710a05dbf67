/* Noticing a request to stop, so that a loop can end in good order. */
#pragma once

/* From now on SIGINT, SIGTERM and SIGHUP (unless ignored, as under nohup) are noted instead of
 * ending the process, and cut sleeps short. A second SIGINT ends it. */
void interrupt_watch(void);
/* The signal that was noted, or 0. */
int interrupt_signal(void);
