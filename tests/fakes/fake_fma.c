/* Preloaded, this makes the flops probe's reference disagree with its kernel, as it would on a
 * core that computes wrongly. */
#include <math.h>

double fma(double x, double y, double z)
{
    return x * y + z + 1e-9;
}
