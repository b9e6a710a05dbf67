#include "scheduler/slurm_call.h"

#include "base/clock.h"
#include "base/env.h"
#include "base/quantity.h"

#define COMMAND_LIMIT_NS NS_PER_MIN
#define LIMIT_VARIABLE "RACKDYNO_SLURM_TIMEOUT"

void slurm_env(struct strlist *env)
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

static int read_limit(int64_t *limit_ns, struct error *err)
{
    const char *given = env_get(LIMIT_VARIABLE);
    int64_t given_ns = *limit_ns;
    if (given && parse_duration_ns(given, &given_ns, err) < 0)
        return error_wrap(err, LIMIT_VARIABLE);
    if (given_ns <= 0)
        return error_set(err, ERR_INPUT, LIMIT_VARIABLE " must be more than zero");
    *limit_ns = given_ns;
    return 0;
}

int64_t slurm_limit_ns(int64_t usual_ns)
{
    int64_t limit_ns = usual_ns;
    struct error reported_by_queries;
    return read_limit(&limit_ns, &reported_by_queries) < 0 ? usual_ns : limit_ns;
}

static int capture(char *const *argv, bool in_utc, int64_t limit_ns, struct captured *out,
                   struct error *err)
{
    AUTO(drop_strlist) struct strlist env = {0};
    slurm_env(&env);
    if (in_utc)
        env_set(&env, "TZ", "UTC0");
    if (process_capture((struct spawn){.argv = argv, .env = &env}, limit_ns, out, err) == 0)
        return 0;
    return error_hint(err, "run this on a host that has Slurm's commands on its PATH");
}

static int ask(char *const *argv, bool in_utc, struct captured *out, struct error *err)
{
    int64_t limit_ns = COMMAND_LIMIT_NS;
    if (read_limit(&limit_ns, err) < 0 || capture(argv, in_utc, limit_ns, out, err) < 0)
        return -1;
    if (captured_check(out, argv[0], err) < 0)
        return error_hint(err, "check that '%s' works on this host", argv[0]);
    return 0;
}

int slurm_ask(char *const *argv, struct captured *out, struct error *err)
{
    return ask(argv, false, out, err);
}

int slurm_ask_in_utc(char *const *argv, struct captured *out, struct error *err)
{
    return ask(argv, true, out, err);
}
