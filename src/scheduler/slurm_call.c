#include "scheduler/slurm_call.h"

#include "base/clock.h"
#include "base/env.h"

#define COMMAND_LIMIT_NS NS_PER_MIN

/* Our environment without what would hide rows from a query, reshape a job, or carry over from a
 * job that we are running in. */
static void clean_env(struct strlist *env)
{
    static const char *const dropped[] = {"SLURM_",
                                          "SLURMD_",
                                          "SBATCH_",
                                          "SRUN_",
                                          "SQUEUE_",
                                          "SINFO_",
                                          "SACCT_",
                                          "SCANCEL_",
                                          "CUDA_VISIBLE_DEVICES=",
                                          "ROCR_VISIBLE_DEVICES=",
                                          "GPU_DEVICE_ORDINAL="};
    static const char *const kept[] = {"SLURM_CONF",     "SLURM_CONF_SERVER", "SLURM_JWT",
                                       "SLURM_MPI_TYPE", "SBATCH_ACCOUNT",    "SBATCH_QOS",
                                       "SBATCH_WCKEY"};
    env_copy_ours(env);
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        env_remove(env, dropped[i]);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (env_get(kept[i]))
            env_set(env, kept[i], env_get(kept[i]));
    env_set(env, "LC_ALL", "C");
}

static int capture(char *const *argv, bool in_utc, int64_t limit_ns, struct captured *out,
                   struct error *err)
{
    AUTO(drop_strlist) struct strlist env = {0};
    clean_env(&env);
    if (in_utc)
        env_set(&env, "TZ", "UTC0");
    if (process_capture((struct spawn){.argv = argv, .env = &env}, limit_ns, out, err) == 0)
        return 0;
    return error_hint(err, "run this on a host that has Slurm's commands on its PATH");
}

static int ask(char *const *argv, bool in_utc, struct captured *out, struct error *err)
{
    if (capture(argv, in_utc, COMMAND_LIMIT_NS, out, err) < 0)
        return -1;
    if (captured_check(out, argv[0], err) < 0)
        return error_hint(err, "check that '%s' works on this host", argv[0]);
    return 0;
}

int slurm_capture(char *const *argv, int64_t limit_ns, struct captured *out, struct error *err)
{
    return capture(argv, false, limit_ns, out, err);
}

int slurm_ask(char *const *argv, struct captured *out, struct error *err)
{
    return ask(argv, false, out, err);
}

int slurm_ask_in_utc(char *const *argv, struct captured *out, struct error *err)
{
    return ask(argv, true, out, err);
}
