// SPDX-License-Identifier: GPL-2.0-only
/* @capture PACKETS
 *
 * Write the start of so many packets, of every device, to standard output as a pcap file.
 * SIGTERM ends it once it has written those that wait.
 */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "guest.h"

#define KEPT_BYTES 200
#define LINKTYPE_LINUX_SLL2 276

struct record {
	uint32_t seconds, usecs, kept, length;
	struct {
		uint16_t protocol, reserved;
		uint32_t device;
		uint16_t hardware;
		uint8_t direction, address_length, address[8];
	} link;
	char data[KEPT_BYTES];
};

static volatile sig_atomic_t stopped;

static void stop(int number)
{
	stopped = 1;
}

static bool copy_packet(int fd)
{
	struct sockaddr_ll from = {};
	socklen_t size = sizeof(from);
	struct record record = {};
	struct timeval when;
	ssize_t got;

	got = recvfrom(fd, record.data, KEPT_BYTES, MSG_TRUNC, (struct sockaddr *)&from, &size);
	if (got < 0)
		return false;
	ioctl(fd, SIOCGSTAMP, &when);
	record.seconds = when.tv_sec;
	record.usecs = when.tv_usec;
	record.length = sizeof(record.link) + got;
	record.kept = sizeof(record.link) + (got < KEPT_BYTES ? got : KEPT_BYTES);
	record.link.protocol = from.sll_protocol;
	record.link.device = htonl(from.sll_ifindex);
	record.link.hardware = htons(from.sll_hatype);
	record.link.direction = from.sll_pkttype;
	record.link.address_length = from.sll_halen;
	memcpy(record.link.address, from.sll_addr, sizeof(record.link.address));
	write_all(1, &record, 4 * sizeof(uint32_t) + record.kept);
	return true;
}

int tool_capture(int argc, char **argv)
{
	uint32_t header[] = { 0xa1b2c3d4, 2 | 4 << 16, 0, 0, 65535, LINKTYPE_LINUX_SLL2 };
	int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, htons(ETH_P_ALL));
	int left = atoi(argv[1]), bytes = 1 << 26;
	struct timeval when;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)))
		err(1, "socket");
	/* The first such call turns the time stamps on. */
	ioctl(fd, SIOCGSTAMP, &when);
	signal(SIGTERM, stop);
	write_all(1, header, sizeof(header));
	while (left) {
		if (copy_packet(fd))
			left--;
		else if (stopped)
			break;
		else
			poll(&(struct pollfd){ fd, POLLIN }, 1, 100);
	}
	return 0;
}
