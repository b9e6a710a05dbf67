#include "cli/sweep_view.h"

#include "base/text.h"
#include "cli/advice_view.h"
#include "cli/packing_view.h"

void sweep_print(json_t *answer, enum format format)
{
    if (str_equal(json_get_text(answer, "kind"), "packing"))
        packing_print(answer, format);
    else
        advice_print(answer, format);
}
