// SPDX-License-Identifier: GPL-2.0-only
/* @stream NAMESPACE ADDRESS [TAP FAR_TAP OFFLOADS]
 *
 * Both ends of a TCP connection to ADDRESS in NAMESPACE, in one thread, so that they take
 * turns in the same way each time. With taps, one in each namespace, it also carries their
 * frames across. Orders:
 *
 *   connect
 *   send PACKETS    that many full segments
 */
#include <arpa/inet.h>
#include <net/if.h>
#include <linux/if_tun.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "guest.h"

/* The segments of one write, which fit one GSO packet. */
#define BURST 40

static char data[1 << 17];
static int sender, receiver, segment_bytes;
static bool relaying;

static void relay(void)
{
	for (int from = 0; relaying && from < 2; from++) {
		ssize_t got;

		while ((got = read(FIRST_FD + from, data, sizeof(data))) > 0)
			write_all(FIRST_FD + !from, data, got);
	}
}

static size_t unless_again(ssize_t result)
{
	if (result < 0 && errno != EAGAIN)
		err(1, "TCP");
	return result < 0 ? 0 : result;
}

static void send_all(int packets)
{
	for (; packets > 0; packets -= BURST) {
		size_t unsent = (size_t)(packets < BURST ? packets : BURST) * segment_bytes;

		for (size_t unread = unsent; unread;) {
			if (unsent)
				unsent -= unless_again(send(sender, data, unsent, 0));
			relay();
			unread -= unless_again(recv(receiver, data, sizeof(data), MSG_DONTWAIT));
			relay();
		}
	}
}

static void add_tap(const char *name, int fd, bool offloads)
{
	open_tap(name, IFF_TAP | IFF_NO_PI | IFF_VNET_HDR, fd);
	if (ioctl(fd, TUNSETOFFLOAD, offloads ? TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 : 0) ||
	    fcntl(fd, F_SETFL, O_NONBLOCK))
		err(1, "%s", name);
}

static void connect_ends(int listener, const char *address)
{
	struct sockaddr_in at = { AF_INET };
	socklen_t size = sizeof(at);
	struct linger abrupt = { 1, 0 };

	inet_aton(address, &at.sin_addr);
	if (bind(listener, (struct sockaddr *)&at, size) || listen(listener, 1) ||
	    getsockname(listener, (struct sockaddr *)&at, &size) ||
	    (connect(sender, (struct sockaddr *)&at, size) && errno != EINPROGRESS))
		err(1, "connect to %s", address);
	while ((receiver = accept(listener, NULL, NULL)) < 0)
		relay();
	size = sizeof(segment_bytes);
	/* An orphan would go on sending its FIN, into later scenarios. */
	if (setsockopt(sender, SOL_SOCKET, SO_LINGER, &abrupt, sizeof(abrupt)) ||
	    setsockopt(receiver, SOL_SOCKET, SO_LINGER, &abrupt, sizeof(abrupt)) ||
	    setsockopt(sender, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
	    getsockopt(sender, IPPROTO_TCP, TCP_MAXSEG, &segment_bytes, &size))
		err(1, "TCP's options");
}

int tool_stream(int argc, char **argv)
{
	char order[64];
	int listener;

	relaying = argc > 5;
	sender = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	if (relaying)
		add_tap(argv[3], FIRST_FD, atoi(argv[5]));
	enter_namespace(argv[1]);
	listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	if (relaying)
		add_tap(argv[4], FIRST_FD + 1, atoi(argv[5]));

	while (fgets(order, sizeof(order), stdin)) {
		if (move_if(order, "send", send_all))
			continue;
		if (!strcmp(order, "connect\n"))
			connect_ends(listener, argv[2]);
		report_count(0);
	}
	return 0;
}
