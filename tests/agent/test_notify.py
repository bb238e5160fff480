import email
import email.policy
import logging
import socket
import socketserver
import sys
import threading

import pytest

from agent.notifications.dispatcher import Dispatcher
from agent.notifications.messages import News
from agent.notifications.receivers import open_receivers
from tests.support.command import SCAN, read_metrics, run_command
from tests.support.events import event
from tests.support.live import eventually, free_port
from tests.support.receivers import Webhook


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("agent.notifications.outbox.RETRY_SECONDS", (0.01, 0.01))
    monkeypatch.setattr("agent.notifications.outbox._CLOSING_RETRY_SECONDS", 0.01)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def dispatcher_for(*urls, warn=print):
    receivers = open_receivers(urls)
    return Dispatcher(lambda: receivers, warn)


def send(url, *events):
    dispatcher = dispatcher_for(url)
    for each in events:
        dispatcher.add_event(each)
    eventually(lambda: not dispatcher.waiting)
    dispatcher.close()
    return dict(+dispatcher.counts)


def test_news_is_an_incident_that_opens_worsens_or_ends():
    news = News()
    stages = [
        ({"state": "new"}, "opened"),
        ({"state": "ongoing", "connections": 500}, None),
        ({"state": "ongoing", "connections": 1000}, "worsened"),
        ({"state": "ongoing", "connections": 1001, "logins_succeeded": 1}, "worsened"),
        ({"state": "ongoing", "connections": 1002, "logins_succeeded": 1}, None),
        ({"state": "ended"}, "ended"),
    ]
    messages = [news.of(event("abcd", "r2l", **fields)) for fields, _ in stages]
    assert [message and message.change for message in messages] == [change for _, change in stages]
    assert "Login succeeded: Password guessing from 10.0.0.9 to 10.0.0.1" in messages[3].title


def test_a_run_tells_a_webhook_of_its_incident_and_counts_that(capfd, tmp_path):
    with Webhook() as hook:
        url = f"{hook.url}/in,box?token=a%26b"
        result = run_command(capfd, "--pcap", SCAN, "--notify", url, "--metrics-file", tmp_path / "m")
    assert set(hook.paths) == {"/in,box?token=a%26b"}
    assert [(each["change"], each["event"]) for each in (hook.received[0], hook.received[-1])] == [
        ("opened", result.alerts[0]),
        ("ended", result.alerts[-1]),
    ]
    assert read_metrics((tmp_path / "m").read_text())["ids_notifications_total", "sent"] == len(hook.received)


def test_syslog_gets_one_line():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        assert send(f"rsyslog://127.0.0.1:{server.getsockname()[1]}", event("abcd", open_ports=[22])) == {
            "sent": 1
        }
        line = server.recv(4096).decode()
    assert "Port scan from 10.0.0.9" in line and "open port 22" in line and "\n" not in line


def test_mail_arrives_with_its_text_as_text():
    letters = []

    class Mailbox(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for command in self.rfile:
                if command.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    letters.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"250 ok\r\n")

    alert = event("abcd")
    alert["ids"]["asset"] = "<b>lab</b>"
    with socketserver.TCPServer(("127.0.0.1", 0), Mailbox) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=ids@example.org&to=soc@example.org"
        assert send(url, alert) == {"sent": 1}
    letter = email.message_from_bytes(letters[0], policy=email.policy.default)
    assert letter["Subject"] == "[ids-agent] Port scan from 10.0.0.9 to 10.0.0.1 (ended)"
    body = letter.get_body(("html", "plain"))
    assert ("&lt;b&gt;lab" if body.get_content_subtype() == "html" else "<b>lab") in body.get_content()


@pytest.mark.parametrize(
    ("failures", "counts"), [(2, {"sent": 2, "retried": 2}), (3, {"sent": 1, "failed": 1, "retried": 2})]
)
def test_retries_are_bounded_and_counted(failures, counts):
    with Webhook(failures) as hook:
        assert send(hook.url, event("aaaa"), event("bbbb")) == counts


def test_a_stuck_receiver_holds_up_nobody_and_a_won_login_jumps_its_queue(monkeypatch):
    monkeypatch.setattr("agent.notifications.outbox.MOST_WAITING", 4)
    with Webhook() as stuck, Webhook() as sound:
        stuck.answering.clear()
        dispatcher = dispatcher_for(f"{stuck.url}?", sound.url)
        alerts = [event(f"scan{number}") for number in range(6)]
        alerts.insert(3, event("login", "r2l", logins_succeeded=1))
        for sent, alert in enumerate(alerts, start=1):
            dispatcher.add_event(alert)
            eventually(lambda sent=sent: dispatcher.counts["sent"] == sent and stuck.paths)
        stuck.answering.set()
        dispatcher.close()
    uids = [each["event"]["ids"]["incident"]["uid"] for each in stuck.received]
    assert (uids, dispatcher.counts["dropped"]) == (["scan0", "login", "scan4", "scan5"], 3)


def test_the_exit_does_not_wait_for_a_stuck_receiver(monkeypatch):
    monkeypatch.setattr("agent.notifications.dispatcher._CLOSE_SECONDS", 0.05)
    warnings = []
    with Webhook() as stuck:
        stuck.answering.clear()
        dispatcher = dispatcher_for(stuck.url, warn=warnings.append)
        dispatcher.add_event(event("aaaa"))
        dispatcher.add_event(event("bbbb"))
        dispatcher.close()
        assert (dispatcher.counts["dropped"], dispatcher.waiting) == (2, 0)
    assert warnings == ["2 notifications could not be sent"]


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("json://user:SECRET@127.0.0.1:{port}/SECRET?+Token=SECRET", 0),
        ("http://127.0.0.1:{port}/SECRET?key=SECRET", 0),
        ("json://127.0.0.1:{port}/SECRET?method=SECRET", 2),
        ("nosuch://SECRET/SECRET", 2),
        ("SECRET", 2),
        ("http://[SECRET", 2),
    ],
)
def test_no_part_of_a_url_is_logged(capfd, caplog, tmp_path, url, status):
    caplog.set_level(logging.DEBUG, "apprise")
    metrics = tmp_path / "metrics"
    result = run_command(
        capfd, "--pcap", SCAN, "--notify", url.format(port=free_port()), "--metrics-file", metrics
    )
    assert result.status == status and "--notify: receiver 1" in result.err
    assert "secret" not in (result.out + result.err + caplog.text).lower()
    if status == 0:
        assert read_metrics(metrics.read_text())["ids_notifications_total", "failed"] >= 1


def test_the_missing_extra_is_named(capfd, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    result = run_command(capfd, "--pcap", SCAN, "--notify", "json://127.0.0.1")
    assert result.status == 2 and "install the `notify` extra" in result.err
