title: Stop the tun queue instead of dropping on a full ring
base: debian:7.2.12
posted: 20260508151048.183125-1-simon.schippers@tu-dortmund.de
claims:
  - {scenario: tap_flood, where: {qdisc: fq_codel, threads: 1}, metric: ring_loss, at_most: 0.001}
  - {scenario: vhost_xdp_drop, where: {qdisc: fq_codel, threads: 1}, metric: ring_loss, at_most: 0.001}
  - {scenario: tap_shaping, where: {qdisc: fq_codel}, metric: rtt_p50, ratio_at_most: 0.5}
accepts:
  # A look at the ring after each packet, and a barrier for the reader.
  - {scenario: packet_cost, where: {path: tap}, metric: instructions_per_packet, ratio_at_most: 1.03}
differs:
  - {observation: tap tx_dropped, reason: &waits Packets wait in the qdisc when the ring is full.}
  - {observation: tap qdisc backlog, reason: *waits}
  - {observation: tap qdisc drops, reason: *waits}
