title: No vhost-net TX kicks while a batch is being sent
base: debian:6.12.122
posted: 20250420010518.2842335-1-jon@nutanix.com
claims:
  - {scenario: vhost_tx, where: {iommu: false}, metric: kicks_per_packet, ratio_at_most: 0.6}
