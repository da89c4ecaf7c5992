// SPDX-License-Identifier: GPL-2.0-only
/* @burst DEVICE [NAMESPACE FAR_END]
 *
 * "send PACKETS" hands them all to the device before any thread of a lower priority
 * than 2 runs, and then waits until the last has been consumed.
 * "relay PACKETS" sends each from CPU 0 once the one before has been read at the far end.
 */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "guest.h"

static int fd, far_end;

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

static void receive(int packets)
{
	char frame[FRAME_BYTES];

	while (packets)
		packets -= recv(far_end, frame, sizeof(frame), MSG_DONTWAIT) > 0;
}

static void relay(int packets)
{
	lockstep(packets, receive);
}

int tool_burst(int argc, char **argv)
{
	char order[64];

	fd = packet_socket(argv[1], 0);
	if (argc > 3) {
		lockstep_from(argv[1]);
		enter_namespace(argv[2]);
		far_end = packet_socket(argv[3], htons(ETH_P_IP));
	}
	while (fgets(order, sizeof(order), stdin))
		if (!move_if(order, "send", send_all) && !move_if(order, "relay", relay))
			errx(2, "unknown order %s", order);
	return 0;
}
