import gzip
import json
import random
import re
import struct
from html.parser import HTMLParser

import pytest
from scapy.layers.l2 import ARP

from agent.report.digest import Digest
from featurize.capture import CaptureReader
from featurize.capture.writer import PcapngWriter
from tests.support.command import ROOT, SAMPLES, SCAN, read_metrics, run_command
from tests.support.events import event, timestamp, write_log
from tests.support.live import EPOCH, ethernet, pcap_bytes, visit

STORY = (
    event("bbbb2222", "r2l", start=30, end=40, state="new", ports=1, first_ports=[21]),
    event("aaaa1111", open_ports=[21, 22]),
    event("bbbb2222", "r2l", start=30, end=50, ports=1, first_ports=[21], logins_succeeded=1),
    event("cccc3333", "u2r", source="10.0.0.7", connections=5000),
    event(
        "dddd4444", "dos", scope="victim", sources=90, peak_packets_per_second=9e3, peak_bits_per_second=4.3e6
    ),
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        self.text += " "

    def handle_data(self, text):
        self.text += text

    def section(self, heading, following):
        return self.text.partition(heading)[2].partition(following)[0]


@pytest.fixture
def report(tmp_path, capfd):
    def report(*arguments):
        result = run_command(capfd, "report", "--out", tmp_path / "page.html", "--alerts", *arguments)
        assert result.status == 0, result.err
        return Page(tmp_path / "page.html")

    return report


def test_the_page_tells_the_story_and_ranks_a_won_login_first(tmp_path, report):
    page = report(write_log(tmp_path / "log", *STORY))
    assert "10.0.0.9 guessed a password and logged in to 10.0.0.1, port 21. 4 incidents, 5,300" in page.text
    story = page.section("What each source did", "Incidents by risk")
    assert re.search("10.0.0.9 .*Port scan .*open ports 21, 22 .*Password guessing .*Logged in", story)
    ranking = page.section("Incidents by risk", "Top sources")
    assert list(dict.fromkeys(re.findall(r"[a-d]{4}\d{4}", ranking))) == [
        "bbbb2222",
        "cccc3333",
        "aaaa1111",
        "dddd4444",
    ]
    assert "SYN flood" in ranking and "90 sources 10.0.0.1 peak 9,000 packets/s, 4.3 Mbit/s" in ranking
    assert "10.0.0.9 2 200 1 10.0.0.7 1 5,000" in page.section("Top sources", "Top targets")


def test_logs_may_be_rotated_repeated_and_in_any_order(tmp_path, report):
    whole = report(write_log(tmp_path / "log", *STORY)).section("Timeline", "How good")
    newer, older = write_log(tmp_path / "log", *STORY[1:]), write_log(tmp_path / "log.1", *STORY[:2])
    older.write_bytes(gzip.compress(older.read_bytes()))
    assert report(newer, older.rename(tmp_path / "log.1.gz")).section("Timeline", "How good") == whole


@pytest.mark.parametrize(
    ("since", "found"), [(timestamp(45), "1 incident,"), ("1m", "No incidents"), ("9999w", "4 incidents")]
)
def test_since_keeps_what_was_not_yet_over(tmp_path, report, since, found):
    assert found in report(write_log(tmp_path / "log", *STORY), "--since", since).text


def test_a_log_of_the_first_release_has_its_lines_joined_into_incidents(report):
    page = report(ROOT / "tests/released/0.1.0/alerts.jsonl")
    assert "2 incidents" in page.text and "Guessing or break-in" in page.text
    assert "no open port seen" not in page.text


def test_text_stays_text_and_the_page_needs_nothing_else(tmp_path, report):
    bait = '"><img src=x onerror=alert(1)>\ud800{{ 7 }}'
    alert = event(bait, filter=bait, logins_succeeded=1, ports=1) | dict.fromkeys(
        ("host", "app_proto", "capture_file"), bait
    )
    alert["ids"] |= {"kind": bait, "summary": bait, "asset": bait, "reasons": [{"text": bait}]}
    page = report(write_log(tmp_path / "<img src=x>", alert))
    assert "<img src=x onerror=alert(1)>" in page.text
    assert not page.tags & {"img", "script", "link"} and not page.attributes & {"src", "onerror"}


def test_no_damaged_field_stops_a_report(tmp_path, report):
    chance, lines = random.Random(1), []
    for number in range(1500):
        alert = json.loads(json.dumps(chance.choice(STORY)))
        alert["ids"]["incident"]["uid"] = str(number)
        fields = chance.choice([alert, alert["ids"], alert["ids"]["incident"]])
        values = (
            None,
            [],
            {},
            "",
            "x",
            -1,
            0,
            1e300,
            10**400,
            float("nan"),
            [None],
            [[1]],
            True,
            timestamp(7e9),
        )
        fields[chance.choice([*fields, "risks", "open_ports"])] = chance.choice(values)
        lines.append(alert)
    log = write_log(tmp_path / "log", *lines, [], None)
    log.write_bytes(log.read_bytes() + b"\xff\n" + b"[" * 100_000)
    assert re.search(r"passed over [\d,]+ lines", report(log).text)


def test_the_totals_stay_whole_when_memory_does_not(monkeypatch):
    for name in ("MOST_KEPT", "MOST_OPEN_INCIDENTS", "_MOST_HOSTS", "_MOST_BINS"):
        monkeypatch.setattr(f"agent.report.digest.{name}", 10)
    digest = Digest()
    digest.add_event(STORY[0])
    for number in range(200):
        for state in ("new", "ended"):
            digest.add_event(
                event(str(number), source=f"10.1.0.{number}", start=number, end=300, state=state)
            )
    digest.add_event(STORY[2])
    digest.finish()
    assert digest.by_attack == {"r2l": 1, "probe": 200} and digest.starts.total() == 201
    assert max(len(digest.incidents), len(digest.starts), len(digest.sources.totals)) <= 10
    assert (digest.incidents[0].uid, digest.sources.top(1)[0][0]) == ("bbbb2222", "10.0.0.9")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("report --alerts log --out log", 2, "also an input"),
        ("report --alerts absent --out page", 1, "absent: No such file"),
        ("report --alerts log --since soon --out page", 2, "--since: 'soon' is not a time"),
        (f"report --alerts {SCAN} --out page", 1, "no line is an alert"),
        ("--follow . --report page", 2, "--report applies only to --pcap"),
        (f"--pcap {SCAN} --alerts log --report log", 2, "would both write"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, capfd, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    before = write_log(tmp_path / "log", *STORY).read_text()
    result = run_command(capfd, *arguments.split())
    assert result.status == status and cause in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == [before]


def test_a_run_says_how_good_its_capture_was(tmp_path, capfd):
    packets = [*visit(1000), ethernet() / ARP(hwsrc="02:00:00:00:00:01", psrc="10.0.0.1")]
    packets[-1].time = EPOCH + 1
    packets[4].wirelen = 1500
    (tmp_path / "in.pcap").write_bytes(pcap_bytes(packets) + b"cut")
    assert run_command(capfd, "--pcap", tmp_path / "in.pcap", "--report", tmp_path / "page").status == 0
    text = Page(tmp_path / "page").text
    assert "No incidents. The input had faults" in text and "warning: " in text
    assert "Packets read 9 in 1 connection Skipped 1 (11.1%) 1 link control Cut short 1 (11.1%)" in text


def test_the_drops_that_a_pcapng_records_are_reported(tmp_path, capfd):
    def statistics(interface, by_interface, by_system):
        body = struct.pack("=I8xHHQHHQ", interface, 5, 8, by_interface, 7, 8, by_system)
        return struct.pack("=II", 5, len(body) + 12) + body + struct.pack("=I", len(body) + 12)

    with (tmp_path / "in").open("wb") as file:
        writer = PcapngWriter(file, "")
        for batch in CaptureReader([SCAN]):
            writer.write(batch)
        file.write(statistics(0, 10, 2) + statistics(0, 30, 2**64 - 1) + statistics(9, 1, 1))
    result = run_command(capfd, "--pcap", tmp_path / "in", "--report", tmp_path / "page")
    assert "32 packets dropped" in result.err and "Dropped 32 by" in Page(tmp_path / "page").text


def test_the_sample_gives_a_terminal_the_page_and_the_readme_one_story(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("agent.report.run.on_terminal", lambda: True)
    result = run_command(
        capfd,
        "--pcap",
        SAMPLES / "break-in.pcap",
        "--report",
        tmp_path / "page",
        "--metrics-file",
        tmp_path / "m",
    )
    assert read_metrics((tmp_path / "m").read_text())["ids_logins_succeeded_total"] == 1
    scan, guessing = result.err.splitlines()[-2:]
    assert re.search(r"Port scan .* open ports 21, 22, 80, 443$", scan)
    assert re.search(r"Password guessing .* 1 login succeeded$", guessing)
    assert guessing[:8] in Page(tmp_path / "page").text
    readme = (ROOT / "README.md").read_text()
    assert f"{scan}\n{guessing}\n" in readme and f"--incident {guessing[:8]} " in readme, "update the README"
