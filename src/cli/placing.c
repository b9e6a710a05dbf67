#include "cli/placing.h"

#include "base/quantity.h"

void add_comma_words(struct strlist *out, const struct strlist *lists)
{
    for (size_t i = 0; i < lists->count; i++)
        strlist_split(out, lists->items[i], ",");
}

static int narrow(struct plan *plan, const struct placing_args *args, struct error *err)
{
    struct selection *selection = &plan->selection;
    if (args->partitions.count)
        drop_strlist(&selection->partitions);
    if (args->nodes.count)
        drop_strlist(&selection->nodes);
    add_comma_words(&selection->partitions, &args->partitions);
    add_comma_words(&selection->features, &args->features);
    if (args->partitions.count && !selection->partitions.count)
        return error_set(err, ERR_INPUT, "--partition: names no partition");
    if (selection_add_hosts(&selection->nodes, &args->nodes, err) < 0)
        return error_wrap(err, "--nodes");
    if (selection_add_hosts(&selection->exclude, &args->exclude, err) < 0)
        return error_wrap(err, "--exclude");
    if (args->sample && sample_size_parse(args->sample, &plan->sample, err) < 0)
        return error_wrap(err, "--sample");
    if (args->seed && (parse_integer(args->seed, &plan->seed, err) < 0 || plan->seed < 0 ||
                       plan->seed > PLAN_LARGEST_SEED))
        return error_set(err, ERR_INPUT, "--seed: must be a whole number of at most 12 digits");
    return 0;
}

int placing_apply(const struct placing_args *args, struct plan *plan, struct error *err)
{
    plan->scheduler = args->scheduler ? args->scheduler : plan->scheduler;
    plan->reservation = args->reservation ? args->reservation : plan->reservation;
    plan->account = args->account ? args->account : plan->account;
    plan->qos = args->qos ? args->qos : plan->qos;
    plan->deadline_ns = args->deadline_ns ? args->deadline_ns : plan->deadline_ns;
    plan->wake = plan->wake || args->wake;
    strlist_add_all(&plan->sbatch_args, &args->sbatch_args);
    return narrow(plan, args, err);
}
