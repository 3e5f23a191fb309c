"""Whether a stream that states no duration was cut. FFmpeg reads such a file to its end, and says nothing."""

from pathlib import Path

TRANSPORT_PACKET_BYTES = (188, 192, 204)
PACK = b"\x00\x00\x01\xba"
ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
SEEN_BYTES = 2**18


def ends_early(path: Path, container_format: str) -> bool:
    size = path.stat().st_size
    with path.open("rb") as file:
        if container_format == "asf":
            _, found, properties = file.read(SEEN_BYTES).partition(ASF_FILE_PROPERTIES)
            # After the object's own size and the file's id.
            return bool(found) and size < int.from_bytes(properties[24:32], "little")
        if container_format == "mpeg":
            file.seek(max(0, size - SEEN_BYTES))
            return _last_pack_is_cut(file.read())
    return container_format == "mpegts" and all(size % each for each in TRANSPORT_PACKET_BYTES)


def _last_pack_is_cut(tail: bytes) -> bool:
    if (place := tail.rfind(PACK)) < 0:
        return False
    if len(header := tail[place : place + 14]) < 14:
        return True
    # MPEG-2's pack header is longer than MPEG-1's, and may be stuffed.
    place += 14 + (header[13] & 7) if header[4] >> 6 == 1 else 12
    while tail.startswith(PACK[:3], place) and place + 6 <= len(tail):
        place += 6 + int.from_bytes(tail[place + 4 : place + 6])
    return place > len(tail)
