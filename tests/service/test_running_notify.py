from tests.support.live import EPOCH, eventually, pcap_bytes, scan
from tests.support.receivers import Webhook


def test_a_reload_changes_the_receivers_unless_one_is_wrong(start, spool, tmp_path):
    config = tmp_path / "config.toml"

    def sources(hook):
        return {each["event"]["src_ip"] for each in hook.received}

    with Webhook() as first, Webhook() as second:
        config.write_text(f'notify = "{first.url}"')
        sensor = start("--follow", spool, "--config", config)
        (spool / "1.pcap").write_bytes(pcap_bytes(scan(source="198.18.0.1")))
        eventually(lambda: sources(first))
        for url in (second.url, "nosuch://SECRET"):
            config.write_text(f'notify = "{url}"')
            sensor.reload()
        (spool / "2.pcap").write_bytes(pcap_bytes(scan(start=EPOCH + 20, source="198.18.0.2")))
        eventually(lambda: "198.18.0.2" in sources(second))
        sensor.stop()
    assert sources(first) == {"198.18.0.1"}
    assert [each["change"] for each in second.received].count("ended") == 2
    assert "reload rejected" in sensor.log and "SECRET" not in sensor.log and "restart" not in sensor.log
