/* The least that sampling can cost: read each file, sleep, and do so again.
 * Arguments: the number of rounds, the period in ms, then the files. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int fds[64];
    int count = argc - 3;
    if (count < 1 || count > 64)
        return 2;
    for (int i = 0; i < count; i++)
        fds[i] = open(argv[3 + i], O_RDONLY);
    struct timespec period = {0, strtol(argv[2], NULL, 10) * 1000000};
    unsigned long long sum = 0;
    for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
        for (int i = 0; i < count; i++) {
            char digits[32] = "";
            if (pread(fds[i], digits, sizeof digits - 1, 0) <= 0)
                return 1;
            sum += strtoull(digits, NULL, 10);
        }
        nanosleep(&period, NULL);
    }
    printf("%llu\n", sum);
    return 0;
}
