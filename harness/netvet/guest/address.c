// SPDX-License-Identifier: GPL-2.0-only
/* A nested guest's one link. Loading `ip` through two layers of 9p takes seconds. */
#include <arpa/inet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/ether.h>
#include <sys/ioctl.h>

#include "guest.h"

static void set_address(struct sockaddr *where, const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET };

	if (!inet_aton(text, &address.sin_addr))
		errx(1, "%s is no address", text);
	memcpy(where, &address, sizeof(address));
}

static void order(int fd, unsigned long request, void *argument, const char *what)
{
	if (ioctl(fd, request, argument))
		err(1, "%s", what);
}

/* @up DEVICE ADDRESS PEER_ADDRESS PEER_MAC: in a /24, with a permanent neighbour */
int tool_up(int argc, char **argv)
{
	struct arpreq peer = { .arp_ha.sa_family = ARPHRD_ETHER, .arp_flags = ATF_PERM | ATF_COM };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq device = {};

	snprintf(device.ifr_name, IFNAMSIZ, "%s", argv[1]);
	set_address(&device.ifr_addr, argv[2]);
	order(fd, SIOCSIFADDR, &device, argv[1]);
	set_address(&device.ifr_netmask, "255.255.255.0");
	order(fd, SIOCSIFNETMASK, &device, argv[1]);
	order(fd, SIOCGIFFLAGS, &device, argv[1]);
	device.ifr_flags |= IFF_UP;
	order(fd, SIOCSIFFLAGS, &device, argv[1]);

	memcpy(peer.arp_dev, device.ifr_name, sizeof(peer.arp_dev));
	set_address(&peer.arp_pa, argv[3]);
	if (!ether_aton_r(argv[4], (struct ether_addr *)peer.arp_ha.sa_data))
		errx(1, "%s is no address", argv[4]);
	order(fd, SIOCSARP, &peer, argv[3]);
	return 0;
}
