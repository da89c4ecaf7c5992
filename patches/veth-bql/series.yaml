title: Byte Queue Limits for veth
base: debian:7.2.12
posted: 20260527135418.1166665-1-hawk@kernel.org
claims:
  - {scenario: veth_latency, where: {qdisc: fq_codel, rules: 5000, tx_usecs: 100}, metric: rtt_p50, ratio_at_most: 0.5}
accepts:
  # Charging and completing each packet.
  - {scenario: packet_cost, where: {path: veth}, metric: instructions_per_packet, ratio_at_most: 1.08}
  - {scenario: packet_cost, where: {path: redirect}, metric: instructions_per_packet, ratio_at_most: 1.07}
  - {scenario: packet_cost, where: {path: veth_tcp}, metric: instructions_per_packet, ratio_at_most: 1.05}
  - {scenario: packet_cost, where: {path: veth_stopping}, metric: instructions_per_packet, ratio_at_most: 1.04}
differs:
  - {observation: veth qdisc requeues, reason: &waits Packets wait in the qdisc and not in the ring.}
  - {observation: veth qdisc backlog, reason: *waits}
  - {observation: veth qdisc drops, reason: *waits}
  - {observation: order received by veth, reason: *waits}
  - {observation: result of set_coalescing, reason: &setting veth gains the setting tx-usecs.}
  - {observation: result of ask_ethtool, reason: *setting}
