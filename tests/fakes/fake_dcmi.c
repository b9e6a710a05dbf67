/* A module that gives ipmi_sim the DCMI power reading. Its option names a file that holds the watts
 * and, optionally, the word "off". While the file is missing, the BMC knows no such command. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What ipmi_sim offers its modules, and calls in them. */
typedef void handler(void *controller, void *request, unsigned char *reply, unsigned *length,
                     void *context);
void ipmi_emu_register_group_extension_handler(unsigned char group, handler *answer, void *context);
int ipmi_sim_module_init(void *system, const char *option);

enum { DCMI_GROUP = 0xdc, INVALID_COMMAND = 0xc1, REPLY_BYTES = 19, ACTIVE = 0x40 };

static void answer(void *controller, void *request, unsigned char *reply, unsigned *length,
                   void *path)
{
    (void)controller;
    (void)request;
    char line[40] = "";
    FILE *file = fopen(path, "re");
    bool known = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    memset(reply, 0, REPLY_BYTES);
    reply[0] = known ? 0 : INVALID_COMMAND;
    reply[1] = DCMI_GROUP;
    /* Now, least, most and mean all differ, which shows which of them a reader took. */
    long now_w = strtol(line, NULL, 10);
    const long watts[] = {now_w, 11, 2222, 99};
    for (int i = 0; i < 4; i++) {
        reply[2 + 2 * i] = (unsigned char)watts[i];
        reply[3 + 2 * i] = (unsigned char)(watts[i] >> 8);
    }
    reply[REPLY_BYTES - 1] = strstr(line, "off") ? 0 : ACTIVE;
    *length = known ? REPLY_BYTES : 2;
}

int ipmi_sim_module_init(void *system, const char *option)
{
    (void)system;
    ipmi_emu_register_group_extension_handler(DCMI_GROUP, answer, strdup(option));
    return 0;
}
