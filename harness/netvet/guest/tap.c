// SPDX-License-Identifier: GPL-2.0-only
/* @tap NAME tap|tun QUEUES [PROGRAM...]
 *
 * Create the device. A PROGRAM inherits the queues from descriptor 10 on, with
 * virtio-net headers. Without one, take orders:
 *
 *   read USECS      keep reading every queue, spending that long on each packet
 *   take PACKETS    read that many from the first queue now; "ns" is the time it took
 *   give PACKETS    write that many to it, likewise
 *   relay PACKETS   send each from CPU 0, and read it here before the next
 *   first           from now on, run before any ordinary thread
 *   detach QUEUE, attach QUEUE, count
 *
 * A tun's reader answers pings, as the far end of a tunnel would.
 */
#include <net/if.h>
#include <linux/if_tun.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "guest.h"

#ifndef IFF_BACKPRESSURE
#define IFF_BACKPRESSURE 0x0080
#endif

static atomic_ullong received, delay_ns;
static const char *device;
static bool layer3;

void open_tap(const char *name, short flags, int target)
{
	struct ifreq request = {};
	unsigned int features;
	int fd;

	fd = open("/dev/net/tun", O_RDWR);
	if (fd < 0 || ioctl(fd, TUNGETFEATURES, &features))
		err(1, "/dev/net/tun");
	snprintf(request.ifr_name, IFNAMSIZ, "%s", name);
	request.ifr_flags = flags | (features & IFF_BACKPRESSURE);
	/* TUNSETIFF ignores flags that it does not know, so read them back. */
	if (ioctl(fd, TUNSETIFF, &request) || ioctl(fd, TUNGETIFF, &request))
		err(1, "create %s", name);
	dup2(fd, target);
	close(fd);
	if (target == FIRST_FD)
		printf("{\"backpressure_offered\": %d, \"backpressure_on\": %d}\n",
		       !!(features & IFF_BACKPRESSURE), !!(request.ifr_flags & IFF_BACKPRESSURE));
}

static bool answer_ping(int fd, struct iphdr *ip, size_t len)
{
	struct icmphdr *icmp = (struct icmphdr *)(ip + 1);
	uint32_t sender = ip->saddr, sum;

	if (len < sizeof(*ip) + sizeof(*icmp) || ip->version != 4 || ip->ihl != 5 ||
	    ip->protocol != IPPROTO_ICMP || icmp->type != ICMP_ECHO)
		return false;
	ip->saddr = ip->daddr;
	ip->daddr = sender;
	icmp->type = ICMP_ECHOREPLY;
	sum = ntohs(icmp->checksum) + (ICMP_ECHO << 8);
	icmp->checksum = htons(sum + (sum >> 16));
	write_all(fd, ip, len);
	return true;
}

static void read_packet(int fd)
{
	uint32_t packet[512];
	ssize_t len = read(fd, packet, sizeof(packet));

	if (len < 0)
		err(1, "read");
	if (!layer3 || !answer_ping(fd, (struct iphdr *)packet, len))
		received++;
}

static void take(int packets)
{
	while (packets--)
		read_packet(FIRST_FD);
}

static void give(int packets)
{
	while (packets--)
		write_all(FIRST_FD, stray_frame, FRAME_BYTES);
}

static void relay(int packets)
{
	lockstep_from(device);
	lockstep(packets, take);
}

static void *reader(void *fd)
{
	for (;;) {
		unsigned long long start;

		read_packet((intptr_t)fd);
		start = now_ns();
		if (delay_ns >= 1000000)
			usleep(delay_ns / 1000);
		/* A shorter sleep would last as long as the timer pleases. */
		while (now_ns() - start < delay_ns)
			;
	}
	return NULL;
}

static void set_queue(int queue, short flags)
{
	struct ifreq request = { .ifr_flags = flags };

	if (ioctl(FIRST_FD + queue, TUNSETQUEUE, &request))
		err(1, "TUNSETQUEUE");
}

int tool_tap(int argc, char **argv)
{
	int queues = atoi(argv[3]), readers = 0, number;
	short flags = IFF_NO_PI;
	char order[64];

	device = argv[1];
	layer3 = !strcmp(argv[2], "tun");
	flags |= layer3 ? IFF_TUN : IFF_TAP;
	flags |= (queues > 1 ? IFF_MULTI_QUEUE : 0) | (argc > 4 ? IFF_VNET_HDR : 0);
	for (int i = 0; i < queues; i++)
		open_tap(argv[1], flags, FIRST_FD + i);
	if (argc > 4) {
		execvp(argv[4], argv + 4);
		err(127, "%s", argv[4]);
	}

	while (fgets(order, sizeof(order), stdin)) {
		if (move_if(order, "take", take) || move_if(order, "give", give) ||
		    move_if(order, "relay", relay))
			continue;
		if (sscanf(order, "read %d", &number) == 1) {
			pthread_t thread;

			delay_ns = number * 1000ULL;
			for (; readers < queues; readers++)
				if (pthread_create(&thread, NULL, reader,
						   (void *)(intptr_t)(FIRST_FD + readers)))
					errx(1, "cannot start a reader");
		} else if (sscanf(order, "detach %d", &number) == 1) {
			set_queue(number, IFF_DETACH_QUEUE);
		} else if (sscanf(order, "attach %d", &number) == 1) {
			set_queue(number, IFF_ATTACH_QUEUE);
		} else if (!strcmp(order, "first\n")) {
			set_priority(0, 1);
		} else if (strcmp(order, "count\n")) {
			errx(2, "unknown order %s", order);
		}
		report_count(received);
	}
	return 0;
}
