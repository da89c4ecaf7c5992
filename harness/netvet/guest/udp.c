// SPDX-License-Identifier: GPL-2.0-only
/* UDP traffic through the whole stack, for where pktgen cannot go. */
#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "guest.h"

#define MAX_FLOWS 256

static volatile sig_atomic_t stopped;
static atomic_ullong received;
static char payload[65536];

static void stop(int number)
{
	stopped = 1;
}

static int udp_socket(int buffer_option)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0), bytes = 1 << 20;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, buffer_option, &bytes, sizeof(bytes)))
		err(1, "socket");
	return fd;
}

/* @udp-send ADDRESS PORT BYTES FLOWS ATTEMPTS USECS_APART
 *
 * With 0 attempts, send until SIGTERM. Report the packets sent at the start and
 * at the end. A full queue or a link that is down is no reason to stop.
 */
int tool_udp_send(int argc, char **argv)
{
	struct sockaddr_in to = { AF_INET, htons(atoi(argv[2])) };
	unsigned long long attempts = atoll(argv[5]), sent = 0;
	int bytes = atoi(argv[3]), flows = atoi(argv[4]), apart = atoi(argv[6]);
	int fds[MAX_FLOWS];

	if (!inet_aton(argv[1], &to.sin_addr) || flows < 1 || flows > MAX_FLOWS ||
	    bytes < 0 || bytes > (int)sizeof(payload))
		errx(2, "bad address, size or number of flows");
	for (int i = 0; i < flows; i++)
		fds[i] = udp_socket(SO_SNDBUFFORCE);
	signal(SIGTERM, stop);
	report_count(0);
	for (unsigned long long i = 0; !stopped && (!attempts || i < attempts); i++) {
		if (apart)
			usleep(apart);
		sent += sendto(fds[i % flows], payload, bytes, MSG_DONTWAIT,
			       (struct sockaddr *)&to, sizeof(to)) >= 0;
	}
	report_count(sent);
	return 0;
}

static void *sink(void *fd)
{
	while (recv((intptr_t)fd, payload, sizeof(payload), 0) >= 0)
		received++;
	err(1, "recv");
}

/* @udp-sink PORT: count what arrives, and answer any order with the count */
int tool_udp_sink(int argc, char **argv)
{
	struct sockaddr_in at = { AF_INET, htons(atoi(argv[1])) };
	int fd = udp_socket(SO_RCVBUFFORCE);
	pthread_t thread;
	char order[64];

	if (bind(fd, (struct sockaddr *)&at, sizeof(at)))
		err(1, "bind");
	if (pthread_create(&thread, NULL, sink, (void *)(intptr_t)fd))
		errx(1, "cannot start the reader");
	while (fgets(order, sizeof(order), stdin))
		report_count(received);
	return 0;
}
