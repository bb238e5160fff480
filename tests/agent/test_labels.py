import numpy as np
import pytest

from agent.errors import SettingsError
from agent.labels import read_labels, reader
from featurize.schema import SNAPSHOT
from models.classes import DOS, NORMAL, PROBE, UNLABELLED
from tests.support.kdd_text import HEADER, kdd_line, write_lines


@pytest.fixture
def read(tmp_path):
    return lambda *lines: read_labels(write_lines(tmp_path / "labels.csv", *lines))


def snapshots_with(**columns):
    snapshots = np.zeros(len(next(iter(columns.values()))), SNAPSHOT)
    for name, values in columns.items():
        snapshots[name] = values
    return snapshots


def test_the_last_matching_row_wins_and_the_rest_are_unlabelled(read):
    labels = read("class,flow_id,dest_port", "dos,,80", "probe,7,", "normal,8,80")
    snapshots = snapshots_with(flow_id=[1, 7, 8, 8], dest_port=[80, 80, 80, 22])
    assert labels.classes(snapshots).tolist() == [DOS, PROBE, NORMAL, UNLABELLED]


def test_a_file_with_no_rows_labels_nothing(read):
    assert read("class,src_ip").classes(snapshots_with(flow_id=[1])).tolist() == [UNLABELLED]


def test_rows_know_their_lines_in_an_untidy_file(read):
    labels = read(
        "\ufeffLabels;;", "", " Dest Port ;CLASS;Note", '80.0;DoS;"two', 'lines"', ";;", "# off", "22;Probe"
    )
    assert labels.lines.tolist() == [4, 8]
    assert labels.classes(snapshots_with(dest_port=[80, 22])).tolist() == [DOS, PROBE]


def test_a_time_copied_from_an_alert_matches_a_nanosecond_capture(read):
    printed = "2024-03-14T09:30:00.123456+0000"
    times = [1710408600_123455999, 1710408600_123456789, 1710408600_123457000]
    labels = read("class,start,end", f"dos,{printed},{printed}")
    assert labels.classes(snapshots_with(start=times, end=times)).tolist() == [UNLABELLED, DOS, UNLABELLED]


def test_records_with_a_class_label_only_their_own_connections(read):
    header = f"flow_id,dest_port,{HEADER.replace('label', 'class')}"
    labels = read(header, f"1,80,{kdd_line('dos')}", f"2,80,{kdd_line('')}")
    assert labels.classes(snapshots_with(flow_id=[1, 2, 3])).tolist() == [DOS, UNLABELLED, UNLABELLED]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["class,dst_ip", "dos,10.0.0.1"], "line 1: unknown column 'dst_ip'; did you mean dest_ip"),
        (["class,src_ip,src_ip"], "line 1: the column src_ip appears twice"),
        (["class,,src_ip", "dos,80,"], "line 2: '80' is in a column with no name"),
        (["src_ip,label", "10.0.0.1,dos"], "no header line"),
        (["src_ip,class", "10.0.0.1,"], "line 2: the class is empty"),
        (["class", "dos", "attack"], "line 3: class: unknown class 'attack'"),
        (["class,src_ip", "dos,10.0.0.256"], "line 2: src_ip: '10.0.0.256' is not an IP address"),
        (["class,dest_ip", "dos,10.0.0.0/33"], "not an IP address or CIDR"),
        (["class,dest_port", "dos,65536"], "from 0 to 65535"),
        (["class,flow_id", "dos,1.23E+15"], "rounded, probably by a spreadsheet"),
        (["flow_id,class", "#N/A,dos"], "'#N/A' is not a whole number"),
        (["class,start,end", "dos,20,10"], "line 2: end is before start"),
        (["class,start", "dos,01/02/2024"], "line 2: start: .*day first or month first"),
        (["class", *["dos"] * (reader.MAX_ROWS + 1)], "more than the limit of 250,000 rows"),
    ],
)
def test_wrong_labels_are_refused_with_the_file_and_cause(read, lines, cause):
    with pytest.raises(SettingsError, match=rf"labels\.csv.*{cause}"):
        read(*lines)
