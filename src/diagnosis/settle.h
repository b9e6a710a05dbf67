/* Turning what each round found into what the rounds show together. */
#pragma once

#include "diagnosis/verdict.h"

/* Takes a verdict that has its inquiries, and a finding for each bad trial of any round. Moves the
 * findings of pairs to the nodes at fault, confirms those that were borne out, and drops those that
 * were not, with a note on their runs. */
void verdict_settle(struct verdict *verdict, const struct runs *runs);
