import gzip
from urllib.error import URLError

import numpy as np
import pytest
from xopen import xopen

from featurize.schema import FLAGS, SERVICES
from models.classes import DOS, NORMAL, UNLABELLED
from models.errors import DataError
from models.kdd import fetch_kdd99, read_records, reader
from tests.support.kdd_text import HEADER, SYN_FLOOD, kdd_line, write_lines

LINES = [kdd_line(), kdd_line("neptune.", **SYN_FLOOD)]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture
def clean(tmp_path):
    return read_records(write_lines(tmp_path / "clean.csv", *LINES))


def assert_same(records, clean):
    assert records.rows.tolist() == clean.rows.tolist()
    assert records.attack_names.tolist() == clean.attack_names.tolist()


def test_cells_land_in_their_columns(clean):
    assert clean.rows["dst_bytes"].tolist() == [4100, 0]
    assert [FLAGS[code] for code in clean.rows["flag"]] == ["SF", "S0"]
    assert clean.rows["same_srv_rate"] == pytest.approx([1, 0.04])
    assert clean.classes.tolist() == [NORMAL, DOS]
    assert clean.attack_names.tolist() == ["normal", "neptune"]


SPELLINGS = {
    "header": f"{HEADER}\n{TEXT}",
    "NSL-KDD": TEXT.replace(".\n", ",21\n"),
    "label headed outcome": f"{HEADER.replace('label', 'outcome')}\n{TEXT}",
    "index column": f",{HEADER}\n0,{LINES[0]}\n1,{LINES[1]}",
    "numbered header": ",".join(map(str, range(42))) + "\n" + TEXT,
    "European": TEXT.replace(",", ";").replace("0.", "0,").replace("1.", "1,"),
    "untidy": "\ufeffData\r\n\r\n" + TEXT.upper().replace(",", " , ").replace("\n", ",\r\n\r\n# note\r\n"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_rows(tmp_path, clean, text):
    assert_same(read_records(write_lines(tmp_path / "data.csv", text)), clean)


@pytest.mark.parametrize("suffix", ["gz", "xz", "bz2", "zst"])
def test_compression_is_told_by_content(tmp_path, clean, suffix):
    with xopen(tmp_path / f"data.{suffix}", "wt", threads=0) as file:
        file.write(TEXT)
    assert_same(read_records((tmp_path / f"data.{suffix}").rename(tmp_path / "data")), clean)


def test_an_unknown_service_is_other(tmp_path):
    records = read_records(write_lines(tmp_path / "data.csv", kdd_line(service="quic")))
    assert SERVICES[records.rows["service"][0]] == "other"


def test_a_records_file_keeps_exact_times_and_may_leave_classes_empty(tmp_path):
    lines = [
        "start,flow_id,src_ip,count,land,verdict,class",
        "1710408600.123456789,2251799813685247,10.0.0.1,3,0,dos,",
    ]
    records = read_records(write_lines(tmp_path / "records.csv", *lines, "5,7,::1,1,0,normal,dos"))
    assert records.rows["start"].tolist() == [1710408600123456789, 5_000_000_000]
    assert records.rows["flow_id"].tolist() == [2**51 - 1, 7]
    assert records.rows["src_ip"].tolist() == [(0, 0xFFFF0A000001), (0, 1)]
    assert records.classes.tolist() == [UNLABELLED, DOS]


@pytest.mark.parametrize("good_lines", [0, 2, 130])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0,tcp,http,SF,181", "short|5 cells"),
        (kdd_line("normal.,1,2,3"), "more than 42 cells|45 cells"),
        (kdd_line(src_bytes="many"), "src_bytes: 'many' is not a number"),
        (kdd_line(duration="#REF!"), "duration: '#REF!' is not a number"),
        (kdd_line(duration="nan"), "duration: 'nan' is not a number"),
        (kdd_line(hot=""), "hot: the cell is empty"),
        (kdd_line(hot=-1), "negative"),
        (kdd_line(hot=0.5), "not a whole number"),
        (kdd_line(count=65536), "above the limit"),
        (kdd_line(serror_rate=50), "above 1"),
        (kdd_line(protocol_type="sctp"), "protocol_type: unknown value 'sctp'"),
        (kdd_line("heartbleed."), "unknown attack name 'heartbleed.'"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, monkeypatch, good_lines, line, cause):
    monkeypatch.setattr(reader, "_BLOCK_LINES", 100)
    path = write_lines(tmp_path / "data.csv", "", *[kdd_line()] * good_lines, "", line, kdd_line())
    with pytest.raises(DataError, match=rf"data\.csv, line {good_lines + 3}: .*({cause})"):
        read_records(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no records found"),
        (HEADER.encode(), "no rows"),
        (b"\xd4\xc3\xb2\xa1\x02\x00\x04\x00", "not UTF-8 text"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-20], "ended before"),
        (b"a" * 200_000, "over the limit"),
        (f'{TEXT}"{TEXT}'.encode(), "line 3: a quoted cell"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_not_data_is_refused(tmp_path, content, cause):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(DataError, match=cause):
        read_records(tmp_path / "data")


def test_the_download_gives_what_the_file_does(tmp_path, monkeypatch, clean):
    def download(remote, **_):
        (tmp_path / "kddcup99_10-py3" / remote.filename).write_bytes(gzip.compress(TEXT.encode()))

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr("sklearn.datasets._kddcup99._fetch_remote", download)
    assert_same(fetch_kdd99(), clean)


def test_a_failed_download_says_what_to_do(monkeypatch):
    def fail(**_):
        raise URLError("no route")

    monkeypatch.setattr("sklearn.datasets.fetch_kddcup99", fail)
    with pytest.raises(DataError, match=r"download failed.*no route.*--data"):
        fetch_kdd99()


@pytest.mark.parametrize(
    ("name", "totals"),
    [("corrected.gz", [60593, 229853, 4166, 228, 16189]), ("KDDTest+.txt.gz", [9711, 7458, 2421, 200, 2754])],
)
def test_the_published_files_have_their_known_class_totals(shared_data, name, totals):
    assert np.bincount(read_records(shared_data / "kdd" / name).classes).tolist() == totals
