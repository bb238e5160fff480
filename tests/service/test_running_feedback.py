from agent.cli import main as cli
from tests.support.live import EPOCH, eventually, pcap_bytes, scan, visit
from tests.support.network import CLIENT


def test_feedback_reaches_a_running_sensor_without_a_signal(start, spool, tmp_path):
    labels = tmp_path / "labels.csv"
    sensor = start("--follow", spool, "--labels", labels)

    def feedback(*arguments):
        files = ["--labels", labels, "--alerts", sensor.alerts_path]
        assert cli.run(["feedback", *map(str, [*arguments, *files])]) == 0

    (spool / "1.pcap").write_bytes(pcap_bytes(visit(1000) + scan(100, EPOCH + 10) + visit(1001, EPOCH + 30)))
    sensor.wait_for("ids_connections_total", 101)
    flagged = sensor.metric("ids_connections_total", verdict="probe")
    flow_id = eventually(lambda: sensor.alerts)[0]["flow_id"]

    feedback("--false-alarm", flow_id)
    sensor.wait_for("ids_false_alarms_total", flagged, **{"class": "probe"})
    labelled = sensor.metric("ids_labelled_connections_total")
    feedback("--confirm", flow_id)
    sensor.wait_for("ids_label_corrections_total", labelled)
    assert sensor.metric("ids_labelled_connections_total") == labelled
    assert sensor.metric("ids_false_incidents_total", **{"class": "probe"}) == 1
    assert sensor.metric("ids_missed_attacks_total") == 0

    feedback("--missed", "r2l", "--src-ip", CLIENT, "--start", EPOCH)
    feedback("--missed", "dos", "--src-ip", "198.18.9.9")
    sensor.wait_for("ids_misses_total", 1, **{"class": "r2l"})
    eventually(lambda: "(line 5) among the last 101 finished connections" in sensor.log)
    assert sensor.metric("ids_label_rows_unmatched") == 1

    good = labels.read_text()
    labels.write_text("class,src_ip\nbanana,10.0.0.1\n")
    sensor.wait_for("ids_labels_last_load_successful", 0)
    (spool / "2.pcap").write_bytes(pcap_bytes(visit(1002, EPOCH + 60)))
    sensor.wait_for("ids_misses_total", 2, **{"class": "r2l"})
    assert "labels rejected, so the old ones stay in force" in sensor.log

    sensor.stop()
    labels.write_text(good)
    feedback("--missed", "dos", "--dest-ip", "198.18.9.10")
    sensor = start("--follow", spool, "--labels", labels)
    assert (sensor.metric("ids_false_incidents_total"), sensor.metric("ids_missed_attacks_total")) == (1, 3)
