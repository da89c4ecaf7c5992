"""Groups of kernel files for `@pytest.mark.touches`."""

RING = ("include/linux/ptr_ring.h",)
TUN = ("drivers/net/tun.c", "drivers/net/tun_vnet.h", "include/*linux/if_tun.h", *RING)
VHOST = ("drivers/vhost/net.c", "drivers/vhost/vhost.[ch]", "drivers/vhost/iotlb.c")
VIRTIO_NET = ("drivers/net/virtio_net.c", "drivers/virtio/virtio_ring.c")
VETH = ("drivers/net/veth.c", *RING)
QDISC = ("net/sched/sch_generic.c", "include/net/sch_generic.h")
