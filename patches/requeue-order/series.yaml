title: Keep the order of requeued packets
base: debian:7.2.12
posted: 20261026153113.3275494-1-antonio@mandelbit.com
claims:
  - {scenario: veth_reorder, where: {streams: 4}, metric: out_of_order, at_most: 10}
