"""The most that surgest reads. Each is far above what a study brings, and past it a file is refused at once."""

MAX_HOURS = 24
MAX_PIXELS = 8192 * 4320
MAX_TEXT_BYTES = 200_000_000
# XML, JSON, and the XML inside a workbook take ten times their size in memory.
MAX_DOCUMENT_BYTES = 50_000_000
# This is the JSON parser's own limit.
MAX_DEPTH = 200
# A sensor table is measured once it is unpacked. It is read in blocks, so the limits on rows and cells do not apply.
MAX_SENSOR_BYTES = 20_000_000_000
# A table of detections is read in blocks too. Four tools at 30 frames a second stay under this for 23 hours.
MAX_DETECTION_ROWS, MAX_DETECTION_BYTES = 10_000_000, 2_000_000_000
MAX_CHANNELS = 500
MAX_ROWS = 2_000_000
MAX_CELLS = 50_000_000
# The empty cells of an .xls or .ods workbook count too. An .xlsx within its size holds fewer.
MAX_WORKBOOK_CELLS = 5_000_000
MAX_SUMMARY_BYTES = 1_000_000
# A bundle is mostly weights, which hardly compress. So beyond a document's size, it may grow only so many times.
MAX_BUNDLE_GROWTH, MAX_BUNDLE_FILES = 10, 10_000
MAX_LABELS = 1000
MAX_TRACK_LABELS = 200
MAX_LABEL_LENGTH = 1000
