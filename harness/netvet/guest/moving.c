// SPDX-License-Identifier: GPL-2.0-only
/* What the tools share that move a counted number of packets. */
#include <sched.h>

#include "guest.h"

/* 64 bytes of UDP for another host's address, which the stack drops as early as it can. */
const unsigned char stray_frame[FRAME_BYTES] = {
	2, 0, 0, 0, 0, 9, 2, 0, 0, 0, 0, 2, 0x08, 0x00,
	0x45, 0, 0, 50, 0, 0, 0, 0, 64, 17, 0xee, 0x93, 198, 18, 0, 2, 198, 18, 0, 1,
	0, 9, 0, 9, 0, 30,
};

/* QEMU's meter counts between these two system calls, which do nothing else. */
void meter(bool on)
{
	if (on)
		sched_get_priority_max(SCHED_OTHER);
	else
		sched_get_priority_min(SCHED_OTHER);
}

/* With a priority above 0, a thread runs until it sleeps: no scheduler's choice gets counted. */
void set_priority(pid_t thread, int priority)
{
	struct sched_param wanted = { priority };

	if (sched_setscheduler(thread, priority ? SCHED_FIFO : SCHED_OTHER, &wanted))
		err(1, "priority %d", priority);
}

/* Runs `move` if the order is "WORD PACKETS", and answers with the time that it took. */
bool move_if(const char *order, const char *word, void (*move)(int packets))
{
	unsigned long long start, spent;
	int packets;

	if (strncmp(order, word, strlen(word)) || sscanf(order + strlen(word), "%d", &packets) != 1)
		return false;
	meter(true);
	start = now_ns();
	move(packets);
	spent = now_ns() - start;
	meter(false);
	printf("{\"packets\": %d, \"ns\": %llu}\n", packets, spent);
	return true;
}
