"""Our TCP connections against those that Zeek's own test suite expects for the same captures."""

import csv

import numpy as np

from tests.support.decoded import readable
from tests.support.reading import read_snapshots

STATES_THAT_KDD_LACKS = {"RSTRH", "SHR"}
OUR_NAMES = {
    "id.orig_h": "src_ip",
    "id.orig_p": "src_port",
    "id.resp_h": "dest_ip",
    "id.resp_p": "dest_port",
    "conn_state": "flag",
    "orig_bytes": "src_bytes",
    "resp_bytes": "dst_bytes",
}


def test_originator_state_and_bytes_agree_with_zeek(shared_data):
    compared, differences = 0, []
    for log in sorted((shared_data / "formats" / "zeek-conn").iterdir()):
        snapshots = np.concatenate(list(read_snapshots([shared_data / "formats" / log.stem])))
        ours = [
            record
            for record in map(readable, snapshots[snapshots["final"]])
            if record["protocol_type"] == "tcp"
        ]
        for row in csv.DictReader(log.read_text().splitlines(), delimiter="\t"):
            if row["proto"] not in ("tcp", "-") or row["conn_state"] in STATES_THAT_KDD_LACKS:
                continue
            expected = {name: row[theirs] for theirs, name in OUR_NAMES.items() if row[theirs] != "-"}
            compared += 1
            if expected not in [{name: str(record[name]) for name in expected} for record in ours]:
                differences.append((log.stem, expected))
    assert (compared, differences) == (42, [])
