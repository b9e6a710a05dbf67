#include "probe/kernel.h"

#include "base/strlist.h"
#include "base/text.h"

const struct kernels *const kernel_sets[] = {
#if defined(__x86_64__)
    &avx512_kernels,
    &avx2_kernels,
#elif defined(__aarch64__)
    &neon_kernels,
#endif
    &plain_kernels,
    NULL,
};

const char *const isa_names[] = {"auto", "avx512", "avx2", "neon", "plain", NULL};

const struct kernels *kernels_choose(const char *isa, struct error *err)
{
    AUTO(drop_strlist) struct strlist usable = {0};
    for (const struct kernels *const *set = kernel_sets; *set; set++) {
        if (!(*set)->supported())
            continue;
        if (str_equal(isa, "auto") || str_equal(isa, (*set)->isa))
            return *set;
        strlist_add(&usable, (*set)->isa);
    }
    AUTO(drop_memory) char *list = strlist_join(&usable, ", ");
    error_set(err, ERR_UNAVAILABLE, "this CPU cannot run the %s instruction set", isa);
    error_hint(err, "set isa to auto, or to one of: %s", list);
    return NULL;
}
