"""Generated sequences of what programs do with tun, veth, vhost-net and qdiscs."""
