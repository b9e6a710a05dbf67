#include "sweep/readout.h"

void drop_readout(struct readout *readout)
{
    for (size_t i = 0; i < readout->count; i++) {
        free(readout->items[i].target);
        free(readout->items[i].uuid);
        json_decref(readout->items[i].setting);
    }
    free(readout->items);
    free(readout->perf_unit);
    drop_strlist(&readout->gpus);
    drop_strlist(&readout->notes);
}
