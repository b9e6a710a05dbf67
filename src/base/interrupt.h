/* Noticing a request to stop, so that a loop can end in good order. */
#pragma once

/* From now on SIGINT and SIGTERM (unless ignored) are noted instead of ending the process, and cut
 * sleeps short. A second SIGINT ends it. SIGHUP is left alone: a lost terminal is no request. */
void interrupt_watch(void);
/* The signal that was noted, or 0. */
int interrupt_signal(void);
