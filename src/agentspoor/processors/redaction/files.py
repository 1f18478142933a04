"""Base64 in text: inline files are described instead of stored, and short runs may hold text."""

import binascii
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress

SMALLEST_FILE = 256  # bytes, for one of no known type

_RUN = re.compile(
    r"(?<![\w+/-])(?:data:([\w.+/-]{0,80})(?:;[\w=.-]{1,40}){0,4};base64,(?=[\w+/])|(?=[A-Za-z0-9+/]{20}))"
    r"((?>[A-Za-z0-9+/]{64,76}+\r?\n(?=[A-Za-z0-9+/]))*+[\w+/-]*+={0,2})",
    re.ASCII,
)
is_one_run = _RUN.fullmatch
_KINDS = bytes(
    ord("x" if re.match(rb"[A-Za-z0-9+/]", bytes([byte])) else "_" if byte in b"_-" else " ")
    for byte in range(256)
)
_SHORTEST_RUN = b"x" * 20
_TO_STANDARD = str.maketrans("-_", "+/", "\r\n=")
_SIGNATURES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"%PDF": "application/pdf",
    b"PK\x03\x04": "application/zip",
    b"ID3": "audio/mpeg",
    b"OggS": "audio/ogg",
    b"WEBP": "image/webp",
    b"WAVE": "audio/wav",
}


def describe(data: bytes, media_type: str = "") -> str | None:
    """What is stored for a file, or None if this is too little to be one."""
    head = data[8:12] if data.startswith(b"RIFF") else data[:4]
    media_type = media_type or next(
        (name for start, name in _SIGNATURES.items() if head.startswith(start)), ""
    )
    if not media_type and len(data) < SMALLEST_FILE:
        return None
    digest = hashlib.sha256(data).hexdigest()
    return f"[FILE {media_type or 'application/octet-stream'} {len(data)} bytes sha256:{digest}]"


def may_hold_base64(folded: bytes) -> bool:
    # On bytes, `in` first tries its operand as a number, which costs an exception.
    kinds = folded.translate(_KINDS)
    has_run = kinds.find(_SHORTEST_RUN) >= 0 and (b" " + kinds).find(b" " + _SHORTEST_RUN) >= 0
    return has_run or folded.find(b";base64,") >= 0


def decoded_runs(text: str) -> Iterator[tuple[int, int, bytes, str]]:
    """Start, end, content and declared media type."""
    for run in _RUN.finditer(text):
        is_declared = run[1] is not None
        if run[2].islower() and not is_declared:  # as most paths are
            continue
        encoded = run[2].translate(_TO_STANDARD)
        if is_declared or _is_mixed(encoded[:2000]):
            with suppress(binascii.Error):
                data = binascii.a2b_base64(encoded[: len(encoded) - (len(encoded) % 4 == 1)] + "==")
                yield run.start(), run.end(), data, (run[1] or "text/plain") if is_declared else ""


def _is_mixed(encoded: str) -> bool:
    """Hexadecimal, a long path or one letter repeated is not base64."""
    capitals = len(re.findall("[A-Z]", encoded))
    return len(encoded) // 6 < capitals < len(encoded) and encoded.upper() != encoded
