"""The packet writer and TCP builder, against scapy's dissection."""

import pytest
from scapy.layers.dns import DNS
from scapy.layers.inet import ICMP, IP, TCP, UDP, defragment
from scapy.layers.inet6 import ICMPv6DestUnreach, ICMPv6EchoRequest, IPv6, defragment6
from scapy.layers.kerberos import KRB_AS_REP, KRB_ERROR, Kerberos
from scapy.layers.l2 import Ether
from scapy.layers.snmp import SNMP
from scapy.utils import rdpcap

from tools.corpus.traffic import datagram_logins, datagrams, wire
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.ssh import Ssh
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.tcp import Connection
from tools.corpus.transforms import TRANSFORMS
from tools.corpus.variants import ATTACKS

EPOCH = 1_700_000_000


@pytest.fixture(params=[4, 6])
def scene(request):
    return Scene("test", version=request.param)


def dissect(scene):
    return [Ether(wire.frame(packet)) for packet in wire.in_order(scene.packets)]


def connect(scene, port=5000):
    return Connection(scene, scene.local(), scene.local(), port, 0)


def test_checksums_and_lengths_are_those_that_scapy_computes(scene):
    client, server = scene.local(), scene.local()
    connect(scene).open().ask(b"odd").answer(bytes(range(256)) * 9).close()
    query = datagrams.look_up(scene, client, server, 0)
    datagrams.complain(scene, server, query, datagrams.Icmp.PORT_UNREACHABLE)
    datagrams.pong(scene, server, datagrams.ping(scene, 0, client.address, server.address, 7, 33))
    frames = dissect(scene)
    kinds = {type(frame.payload.payload) for frame in frames}
    assert kinds >= {TCP, UDP} | ({ICMP} if scene.version == 4 else {ICMPv6EchoRequest, ICMPv6DestUnreach})
    for frame in frames:
        written = bytes(frame)
        for layer in (frame.payload, frame.payload.payload):
            for field in {"chksum", "cksum", "len", "plen"} & set(layer.fields):
                delattr(layer, field)
        assert bytes(frame) == written


def test_dns_messages_parse(scene):
    query = datagrams.dns_query(scene.dice)
    answer = DNS(datagrams.dns_answer(scene.dice, query, 3))
    assert answer.id == DNS(query).id
    assert [record.rrname for record in answer.an] == [DNS(query).qd[0].qname] * 3


def test_a_lossy_conversation_reassembles_and_is_acknowledged_exactly(scene):
    client, server = scene.remote(), scene.local()
    client.loss = 0.3
    request, answer = scene.dice.randbytes(3000), scene.dice.randbytes(40_000)
    Connection(scene, client, server, 5000, 0).open().ask(request).answer(answer, 0.5).close()
    segments = [frame[TCP] for frame in dissect(scene)]
    assert sum(len(segment.payload) for segment in segments) > len(request + answer)
    for from_server, sent in ((False, request), (True, answer)):
        own = [segment for segment in segments if (segment.sport == 5000) == from_server]
        peer = [segment for segment in segments if (segment.sport == 5000) != from_server]
        stream = bytearray(len(sent))
        for segment in own:
            offset = (segment.seq - own[0].seq - 1) % 2**32
            stream[offset : offset + len(segment.payload)] = bytes(segment.payload)
        assert stream == sent
        assert own[0].flags.S and dict(own[0].options)["MSS"] == 1460
        assert (peer[-1].ack - own[0].seq) % 2**32 == len(sent) + 2  # the SYN and the FIN


@pytest.mark.parametrize(("unix", "times"), [(True, [0, 1, 3, 7]), (False, [0, 3, 9, 21])])
def test_an_unanswered_syn_is_repeated_with_back_off(scene, unix, times):
    client = scene.local()
    client.unix = unix
    Connection(scene, client, scene.local(), 80, 0).knock(4)
    assert [round(packet.time) for packet in scene.packets] == times
    assert len({(frame.sport, frame.seq, int(frame[TCP].flags)) for frame in dissect(scene)}) == 1


def test_fragments_reassemble(scene):
    datagram = wire.udp(
        0, (scene.local().address, 700), (scene.local().address, 701), scene.dice.randbytes(5000)
    )
    datagrams.send(scene, datagram)
    frames = dissect(scene)
    assert len(frames) == 4
    whole = defragment(frames)[0] if scene.version == 4 else defragment6([frame[IPv6] for frame in frames])
    assert bytes(whole).endswith(datagram.data)


def test_a_cut_packet_keeps_its_time_and_true_length(tmp_path):
    packet = wire.udp(
        -1.25, (bytes([192, 0, 2, 1]), 700), (bytes([192, 0, 2, 2]), 701), bytes(400), missing=600
    )
    wire.write_pcap(tmp_path / "cut.pcap", [packet], EPOCH, snap_bytes=256)
    (frame,) = rdpcap(str(tmp_path / "cut.pcap"))
    assert (frame.time, len(frame.original), frame.wirelen) == (EPOCH - 1.25, 256, 1042)
    assert (frame[IP].len, frame[UDP].len) == (1028, 1008)


@pytest.mark.parametrize(
    ("flags", "state", "reaction"),
    [
        (wire.SYN, Port.OPEN, ["SA"]),
        (wire.SYN, Port.CLOSED, ["RA"]),
        (wire.SYN, Port.FILTERED, []),
        (wire.FIN, Port.OPEN, []),
        (wire.FIN, Port.CLOSED, ["RA"]),
        (wire.ACK, Port.OPEN, ["R"]),
        (wire.RST, Port.CLOSED, []),
    ],
)
def test_a_target_reacts_as_tcp_requires(scene, flags, state, reaction):
    host = scene.local()
    host.unix = True
    Target(scene, host).react(wire.tcp(0, (scene.local().address, 999), (host.address, 80), flags, 5), state)
    assert [str(frame[TCP].flags) for frame in dissect(scene)] == reaction


def test_ssh_packets_have_the_sizes_seen_from_openssh():
    dice = Scene("test").dice
    service_request_and_success = {
        (len(ssh.sealed(17)), len(ssh.sealed(1))) for ssh in (Ssh(dice) for _ in range(50))
    }
    assert service_request_and_success == {(44, 28), (52, 36), (68, 52), (64, 48)}


def test_the_two_directions_split_a_capture(scene):
    first, second = scene.local(), scene.local()
    Connection(scene, first, second, 80, 0).open().close()
    Connection(scene, second, first, 80, 1).open().close()
    requests, replies = (
        TRANSFORMS[name](scene.packets, scene.dice) for name in ("requests-only", "replies-only")
    )
    assert sorted(requests + replies) == sorted(scene.packets)
    assert {Ether(wire.frame(packet)).dport for packet in requests} == {80}
    assert {Ether(wire.frame(packet)).sport for packet in replies} == {80}


def test_errors_and_the_fragments_of_an_answer_are_replies(scene):
    client, server = scene.local(), scene.local()
    questions = [wire.udp(port, (client.address, 40000), (server.address, port), b"?") for port in (1, 2)]
    scene.packets += questions
    Target(scene, server).react(questions[0], Port.CLOSED)
    datagrams.reply(scene, server, questions[1], bytes(4000))
    assert len(scene.packets) == 6
    assert TRANSFORMS["requests-only"](wire.in_order(scene.packets), scene.dice) == questions


@pytest.mark.parametrize(("tap", "sign"), [("replies-early", -1), ("replies-late", 1)])
def test_a_second_clock_moves_only_the_replies(scene, tap, sign):
    Connection(scene, scene.local(), scene.local(), 80, 0).half_open()
    syn, syn_ack = scene.packets
    times = {packet.src: packet.time for packet in TRANSFORMS[tap](scene.packets, scene.dice)}
    assert times[syn.src] == syn.time
    assert 0.0002 <= sign * (times[syn_ack.src] - syn_ack.time) <= 4


def test_a_snap_length_keeps_the_true_size(scene):
    packet = wire.udp(0, (scene.local().address, 700), (scene.local().address, 701), bytes(400))
    (cut,) = TRANSFORMS["snapped"]([packet], scene.dice)
    assert len(wire.frame(cut)) in (96, 128)
    assert wire.frame(packet).startswith(wire.frame(cut))


def test_every_guessed_community_is_new(scene):
    (act,) = ATTACKS["r2l-snmp"](scene)
    communities = [SNMP(packet.data[8:]).community.val for packet in act.packets]
    assert len(set(communities)) == len(communities) >= 25


@pytest.mark.parametrize("right", [False, True])
def test_kerberos_ends_in_a_ticket_or_a_failed_preauthentication(scene, right):
    channel = datagram_logins.Channel(scene, scene.local(), scene.local(), 0, None)
    datagram_logins.Kerberos(scene.dice).attempt(channel, "alice", "secret", right)
    frames = [frame for frame in dissect(scene) if Kerberos in frame]
    request, answer = (frame[Kerberos].root for frame in frames[-2:])
    assert request.reqBody.cname.nameString[0].val == b"alice"
    assert isinstance(answer, KRB_AS_REP if right else KRB_ERROR)
    assert right or answer.errorCode.val == 24
