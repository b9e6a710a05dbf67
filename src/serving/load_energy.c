#include "serving/load_energy.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "meter/sampler.h"

#define INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_NAP_NS (20 * NS_PER_MS)

struct load_energy {
    struct sampler_config config;
    struct sampler *sampler;
    int64_t from_ns, to_ns;
    pthread_t thread;
    bool watching;
    atomic_bool ending;
    json_t *summary;
};

int load_energy_open(const struct load_meters *meters, struct load_energy **out, struct error *err)
{
    AUTO(drop_load_energy) struct load_energy *energy = xcalloc(1, sizeof *energy);
    energy->config = (struct sampler_config){
        .interval_ns = INTERVAL_NS, .gpus = meters->gpus, .gpus_only = meters->gpus != NULL};
    if (sampler_open(meters->host, &energy->config, &energy->sampler, err) < 0)
        return -1;
    *out = TAKE(energy);
    return 0;
}

static bool reach(struct load_energy *energy, int64_t mono_ns)
{
    int64_t left_ns;
    while ((left_ns = mono_ns - clock_mono_ns()) > 0 && !energy->ending)
        clock_sleep_ns(left_ns < LONGEST_NAP_NS ? left_ns : LONGEST_NAP_NS);
    return left_ns <= 0;
}

static void *watch(void *context)
{
    struct load_energy *energy = context;
    if (reach(energy, energy->from_ns)) {
        sampler_start(energy->sampler);
        reach(energy, energy->to_ns);
        energy->summary = sampler_stop(energy->sampler);
    }
    return NULL;
}

int load_energy_watch(struct load_energy *energy, int64_t from_mono_ns, int64_t to_mono_ns,
                      struct error *err)
{
    energy->from_ns = from_mono_ns;
    energy->to_ns = to_mono_ns;
    int code = pthread_create(&energy->thread, NULL, watch, energy);
    energy->watching = code == 0;
    return code ? error_from_errno(err, code, "cannot start the meters") : 0;
}

json_t *load_energy_finish(struct load_energy *energy)
{
    energy->ending = true;
    if (energy->watching)
        pthread_join(energy->thread, NULL);
    energy->watching = false;
    return TAKE(energy->summary);
}

void drop_load_energy(struct load_energy **energy)
{
    if (!*energy)
        return;
    json_decref(load_energy_finish(*energy));
    drop_sampler(&(*energy)->sampler);
    free(TAKE(*energy));
}
