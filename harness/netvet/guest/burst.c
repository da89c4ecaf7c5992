// SPDX-License-Identifier: GPL-2.0-only
/* @burst DEVICE
 *
 * "send PACKETS" hands them all to the device before any thread of a lower priority
 * than 2 runs, and then waits until the last has been consumed.
 */
#include <net/if.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "guest.h"

static int fd;

static void send_all(int packets)
{
	int waiting;

	set_priority(0, 2);
	while (packets--)
		if (send(fd, stray_frame, FRAME_BYTES, 0) < 0 && errno != ENOBUFS)
			err(1, "send");
	set_priority(0, 0);
	while (!ioctl(fd, SIOCOUTQ, &waiting) && waiting)
		sched_yield();
}

int tool_burst(int argc, char **argv)
{
	struct sockaddr_ll device = { AF_PACKET, .sll_ifindex = if_nametoindex(argv[1]) };
	int bytes = 1 << 28;
	char order[64];

	fd = socket(AF_PACKET, SOCK_RAW, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)) ||
	    bind(fd, (struct sockaddr *)&device, sizeof(device)))
		err(1, "%s", argv[1]);
	while (fgets(order, sizeof(order), stdin))
		if (!move_if(order, "send", send_all))
			errx(2, "unknown order %s", order);
	return 0;
}
