// SPDX-License-Identifier: GPL-2.0-only
/* @vhost NAME
 *
 * Create a tap and drive vhost-net's rings on it, as a guest and its QEMU would. Orders:
 *
 *   give PACKETS    transmit that many, a ring at a time
 *   take PACKETS    offer buffers for that many, which must be waiting for the tap
 *   relay PACKETS   send each from CPU 0, and wait here until it is in a buffer
 *   count
 */
#include <net/if.h>
#include <linux/if_tun.h>
#include <linux/vhost.h>
#include <linux/virtio_net.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "guest.h"

#define SLOTS 256
#define HEADER_BYTES sizeof(struct virtio_net_hdr_mrg_rxbuf)

enum { RX, TX };

static struct ring {
	struct vring_desc table[SLOTS];
	struct { uint16_t flags, index, heads[SLOTS + 1]; } avail;
	struct { uint16_t flags, index; struct vring_used_elem entries[SLOTS + 1]; } used;
	unsigned char buffer[10000];
	int kick;
} __attribute__((aligned(4096))) rings[2];
static unsigned long long received;
static const char *device;

static void control(int fd, unsigned long request, void *argument)
{
	if (ioctl(fd, request, argument))
		err(1, "ioctl %#lx", request);
}

static void set_up(int vhost, unsigned int index)
{
	struct ring *ring = &rings[index];
	struct vhost_vring_addr places = {
		index, 0, (uintptr_t)ring->table, (uintptr_t)&ring->used, (uintptr_t)&ring->avail
	};

	for (int i = 0; i < SLOTS; i++) {
		ring->table[i].addr = (uintptr_t)ring->buffer;
		ring->table[i].len = index == TX ? HEADER_BYTES + FRAME_BYTES : sizeof(ring->buffer);
		ring->table[i].flags = index == TX ? 0 : VRING_DESC_F_WRITE;
		ring->avail.heads[i] = i;
	}
	memcpy(ring->buffer + HEADER_BYTES, stray_frame, FRAME_BYTES);
	ring->kick = eventfd(0, 0);
	control(vhost, VHOST_SET_VRING_NUM, &(struct vhost_vring_state){ index, SLOTS });
	control(vhost, VHOST_SET_VRING_ADDR, &places);
	control(vhost, VHOST_SET_VRING_KICK, &(struct vhost_vring_file){ index, ring->kick });
	control(vhost, VHOST_SET_VRING_CALL, &(struct vhost_vring_file){ index, eventfd(0, 0) });
	control(vhost, VHOST_NET_SET_BACKEND, &(struct vhost_vring_file){ index, FIRST_FD });
}

/* The worker has the higher priority, so it has mostly finished when the kick returns. */
static void turn(struct ring *ring, int packets)
{
	for (; packets > 0; packets -= SLOTS) {
		uint16_t last = ring->avail.index + (packets < SLOTS ? packets : SLOTS);

		__atomic_store_n(&ring->avail.index, last, __ATOMIC_RELEASE);
		eventfd_write(ring->kick, 1);
		while (__atomic_load_n(&ring->used.index, __ATOMIC_ACQUIRE) != last)
			sched_yield();
	}
}

static void give(int packets)
{
	turn(&rings[TX], packets);
}

static void take(int packets)
{
	turn(&rings[RX], packets);
	received += packets;
}

/* The ring is kept stocked, as a guest's is, so no kick is needed. */
static void await_one(int packets)
{
	struct ring *ring = &rings[RX];

	received++;
	while (__atomic_load_n(&ring->used.index, __ATOMIC_ACQUIRE) != (uint16_t)received)
		;
	__atomic_store_n(&ring->avail.index, received + SLOTS / 2, __ATOMIC_RELEASE);
}

static void relay(int packets)
{
	lockstep_from(device);
	rings[RX].avail.index = received + SLOTS / 2;
	eventfd_write(rings[RX].kick, 1);
	lockstep(packets, await_one);
}

int tool_vhost(int argc, char **argv)
{
	uint64_t features = 1ULL << VIRTIO_F_VERSION_1 | 1ULL << VIRTIO_NET_F_MRG_RXBUF;
	struct { uint64_t count; struct vhost_memory_region region; } memory = {
		1, { (uintptr_t)rings, sizeof(rings), (uintptr_t)rings }
	};
	int vhost = open("/dev/vhost-net", O_RDWR);
	char order[64];

	if (vhost < 0)
		err(1, "/dev/vhost-net");
	device = argv[1];
	open_tap(argv[1], IFF_TAP | IFF_NO_PI | IFF_VNET_HDR, FIRST_FD);
	control(FIRST_FD, TUNSETVNETHDRSZ, &(int){ HEADER_BYTES });
	/* The worker inherits it. */
	set_priority(0, 1);
	control(vhost, VHOST_SET_OWNER, NULL);
	set_priority(0, 0);
	control(vhost, VHOST_SET_MEM_TABLE, &memory);
	control(vhost, VHOST_SET_FEATURES, &features);
	set_up(vhost, RX);
	set_up(vhost, TX);

	while (fgets(order, sizeof(order), stdin))
		if (!move_if(order, "give", give) && !move_if(order, "take", take) &&
		    !move_if(order, "relay", relay))
			report_count(received);
	return 0;
}
