#include "cli/commands.h"

int main(int argc, char **argv)
{
    static const struct command *const commands[] = {
        NULL,
    };
    return cli_main("rackdyno", commands, argc, argv);
}
