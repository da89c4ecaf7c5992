// SPDX-License-Identifier: GPL-2.0-only
/* One packet at a time from CPU 0 to the caller's CPU, so that they always interleave alike. */
#include <net/if.h>
#include <linux/if_packet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "guest.h"

static atomic_int allowed, sent;
static unsigned long long end;
static int sender = -1;

int packet_socket(const char *device, int protocol)
{
	struct sockaddr_ll at = { AF_PACKET, protocol, if_nametoindex(device) };
	int fd = socket(AF_PACKET, SOCK_RAW, 0), bytes = 1 << 28;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)) ||
	    bind(fd, (struct sockaddr *)&at, sizeof(at)))
		err(1, "%s", device);
	return fd;
}

void lockstep_from(const char *device)
{
	if (sender < 0)
		sender = packet_socket(device, 0);
}

static void *send_in_turn(void *packets)
{
	if (pin(0, 0))
		err(1, "CPU 0");
	for (int i = 1; i <= (intptr_t)packets; i++) {
		while (allowed < i)
			;
		write_all(sender, stray_frame, FRAME_BYTES);
		sent = i;
	}
	while (now_ns() < end)
		;
	return NULL;
}

/* With no packets, both CPUs are kept busy for a while, to show what their timers cost. */
void lockstep(int packets, void (*receive)(int packets))
{
	pthread_t thread;

	allowed = sent = 0;
	end = packets ? 0 : now_ns() + 300000000;
	if (pthread_create(&thread, NULL, send_in_turn, (void *)(intptr_t)packets))
		errx(1, "cannot start the sender");
	while (allowed++ < packets) {
		while (sent < allowed)
			;
		receive(1);
	}
	while (now_ns() < end)
		;
	pthread_join(thread, NULL);
}
