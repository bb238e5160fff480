"""Files of connection records: KDD-99, NSL-KDD and our own records CSV."""

from models.kdd.download import fetch_kdd99
from models.kdd.reader import RecordFile, read_records

__all__ = ["RecordFile", "fetch_kdd99", "read_records"]
