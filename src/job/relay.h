/* JSON messages from many nodes over one stream. srun keeps only short lines whole, so a message
 * goes in pieces that each name their node. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* Prints the message to standard output. False if nobody reads it. */
bool relay_send(const char *node, const json_t *message);

/* Reads from `fd` until `count` nodes have each sent a message, the stream ends, the deadline
 * passes or we are told to stop. Other lines, such as a task prolog's, are passed over. The caller
 * releases the object that it returns, which maps nodes to their messages. */
NEVER_NULL json_t *relay_gather(int fd, size_t count, int64_t deadline_mono_ns);
