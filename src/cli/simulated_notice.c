#include "cli/simulated_notice.h"

#include "cli/command.h"
#include "store/simulated.h"

/* A process runs one command, in one workspace. */
static bool simulated;

const char *default_workspace(const char *command)
{
    return str_equal(command, "demo") ? "rackdyno-demo" : "rackdyno-data";
}

void simulated_notice(const char *workspace_root)
{
    simulated = simulated_workspace_at(workspace_root);
    if (simulated)
        cli_print(stderr, "note: the workspace %s is simulated; nothing in it was measured\n",
                  workspace_root);
}

json_t *simulated_mark(const json_t *answer)
{
    if (!simulated || !json_is_object(answer))
        return json_incref((json_t *)answer);
    json_t *marked = json_copy((json_t *)answer);
    json_put_bool(marked, "simulated_workspace", true);
    return marked;
}
