#include "base/interrupt.h"

#include <signal.h>

#include "base/base.h"

static volatile sig_atomic_t noted;

static void note(int number)
{
    noted = number;
}

void interrupt_watch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        /* Slurm and a dying parent can each send SIGTERM, so only the keyboard's counts twice. */
        int once = numbers[i] == SIGINT ? (int)SA_RESETHAND : 0;
        struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART | once};
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

int interrupt_signal(void)
{
    return noted;
}
