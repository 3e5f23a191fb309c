"""A cohort's sensor files, each parsed only when it is new or changed."""

import io
from pathlib import Path

import numpy as np

from surgest.sensors.reading import READER_VERSION, Readings, read_sensors
from surgest.sensors.table import SensorTable
from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.storage.hashing import hash_values


def cached_readings(path: Path, cache: Path) -> Readings:
    if not path.is_file():
        return read_sensors(path)
    status = path.stat()
    # The change time also catches a replacement whose size and modification time were preserved.
    identity = str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    entry = cache / hash_values(identity, READER_VERSION)
    if content := read_checksummed(entry):
        stored = np.load(io.BytesIO(content), allow_pickle=False)
        table = SensorTable(stored["times_s"], stored["values"], tuple(stored["channels"].tolist()))
        return Readings(table, stored["rows"], stored["notes"].tolist())
    table, rows, notes = readings = read_sensors(path)
    arrays = io.BytesIO()
    np.savez(arrays, times_s=table.times_s, values=table.values, channels=table.channels, rows=rows, notes=notes)
    write_checksummed(entry, arrays.getvalue())
    return readings
