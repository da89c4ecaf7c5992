from random import Random

import pytest

from netvet.sequences import arrivals, netlink
from netvet.sequences.packets import Damaged, Flow, Offload, Piece, read_piece
from netvet.sequences.transcript import Reading


def some_packet(random):
    flow = Flow(random.randrange(500), random.randrange(16), *random.choices([False, True], k=2))
    flow.cells, ethernet = random.randrange(10_000), random.random() < 0.8
    offload, size = random.choice(["none", "csum", "gso"]), 8 * random.randint(1, 400)
    header, packet = flow.packet(size, offload, ethernet=ethernet, tag=random.random() < 0.3)
    return flow, header, packet, ethernet


@pytest.mark.parametrize("seed", range(5))
def test_a_packet_says_which_cells_it_holds(seed):
    random = Random(seed)
    for _ in range(40):
        flow, header, packet, ethernet = some_packet(random)
        cells = range(flow.cells - flow.last, flow.cells)
        assert read_piece(packet, header, ethernet=ethernet) == Piece(flow.number, cells)
        assert Offload.unpack(header.pack(24, ">"), ">") == header


@pytest.mark.parametrize("seed", range(5))
def test_any_cut_and_any_flipped_bit_of_the_payload_show(seed):
    random = Random(seed)
    for _ in range(40):
        flow, header, packet, ethernet = some_packet(random)
        with pytest.raises(Damaged):
            read_piece(packet[: random.randrange(len(packet))], header, ethernet=ethernet)
        if flow.last > 1:
            flipped = bytearray(packet)
            flipped[-random.randint(1, 8 * flow.last)] ^= 1 << random.randrange(8)
            with pytest.raises(Damaged):
                read_piece(bytes(flipped), header, ethernet=ethernet)


def test_a_checksum_must_be_right_or_be_left_at_the_right_place():
    header, packet = Flow(1, 0, tcp=True, ipv6=False).packet(80, "csum", tag=True)
    assert (header.csum_start, header.csum_offset) == (14 + 4 + 20, 16)
    with pytest.raises(Damaged, match="checksum is wrong"):
        read_piece(packet, Offload(), ethernet=True)
    with pytest.raises(Damaged, match="wrong place"):
        read_piece(packet, header._replace(csum_start=34), ethernet=True)


@pytest.mark.parametrize(
    ("order", "free", "broken"),
    [
        ([0, 1, 2], (), []),
        ([0, 2], (), []),
        ([0, 2, 1], (), ["a flow arrives out of order"]),
        ([0, 2, 1], ("reorder",), []),
        ([0, 1, 1], ("reorder",), ["a packet arrives twice"]),
        ([0, 1, 1], ("repeat",), []),
    ],
)
def test_a_flow_keeps_its_order_unless_the_sequence_lets_it_off(order, free, broken):
    flow, reading = Flow(1, 0, tcp=False, ipv6=False), Reading({})
    sent = [arrivals.Arrival(0, *flow.packet(24)) for _ in range(3)]
    arrivals.take(reading, "read from tap", "tap0", [sent[n] for n in order], free)
    assert [problem.signature for problem in reading.transcript.problems] == broken


@pytest.mark.parametrize("seed", range(5))
def test_netlink_attributes_are_read_as_written_and_noise_ends(seed):
    random = Random(seed)
    values = {kind: random.randbytes(random.randrange(20)) for kind in random.sample(range(99), 8)}
    body = netlink.attributes(values)
    assert netlink.parse(body) == values
    answer = netlink.message(16, 0, body) + netlink.message(2, 0, netlink.u32(-22))
    assert (netlink.bodies(answer), netlink.error(answer)) == ([body], -22)
    noise = random.randbytes(300)
    assert sum(map(len, netlink.parse(noise).values())) <= len(noise)
