# The settings of the example jobs beside this file. docs/nightly.md lists every key.
base: net-next
series:
  - tun-backpressure
  - veth-channel-stall
  - veth-bql
  - requeue-order
  - vhost-tx-batching
# Linux 7.2 stalls here; veth-channel-stall mends it.
known:
  - veth_reconfigure action=channels
bisect_minutes: 90
keep_nights: 365
keep_logs: 14
