"""Packed weights on disk: made once, then mapped. Always safe to delete.

A file is the weights, each on a 64-byte boundary; a JSON description and its offset, which end on
such a boundary too; and a checksum of all that.
"""

import io
import json
import logging
import mmap
import os
import struct
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import seqglass.engines.native._core as _core
from seqglass.checkpoints.checkpoint import Checkpoint
from seqglass.checkpoints.memory import fitting_in_memory
from seqglass.errors import SeqglassError
from seqglass.files import cache_folder, replacing

logger = logging.getLogger(__name__)

ALIGNMENT = 64
WORD = struct.Struct("<Q")
ABANDONED_AFTER_SECONDS = 3600
PACKER = ("packing.py", "calibration.py", "screen.py")

Index = dict[str, tuple[int, int]]  # name -> offset, size


def packed_weights(checkpoint: Checkpoint) -> tuple[memoryview, Index]:
    """From the cache if it is sound; otherwise packed now, and cached if that is possible."""
    with fitting_in_memory(checkpoint, "int8"):
        return _cached_or_packed(checkpoint)


def _cached_or_packed(checkpoint: Checkpoint) -> tuple[memoryview, Index]:
    if checkpoint.weight_files:
        try:
            return _through_cache(checkpoint)
        except (OSError, RuntimeError) as error:  # RuntimeError: there is no home folder.
            logger.warning(
                "Cannot cache the packed weights (%s), so each start will pack them again. "
                "Set SEQGLASS_CACHE to a folder that can be written.",
                error,
            )
    with io.BytesIO() as file:
        index = _write(file, lambda: memoryview(file.getvalue()), checkpoint, {})
        aligned = mmap.mmap(-1, file.tell())
        aligned.write(file.getvalue())
    return memoryview(aligned), index


def _through_cache(checkpoint: Checkpoint) -> tuple[memoryview, Index]:
    files = {str(file.absolute()): _stamp(file) for file in checkpoint.weight_files}
    # A new release, or a new build, may read or pack the same files in another way.
    packer = [_stamp(Path(_core.__file__)), *(_stamp(Path(__file__).with_name(n)) for n in PACKER)]
    origin = {"packer": packer, "config": repr(checkpoint.config), "files": files}
    # Named by place alone, so that a model trained again replaces its old cache.
    path = cache_folder() / f"{zlib.crc32(os.fsencode(min(files))):08x}.int8"
    if cached := _read(path, origin):
        return cached
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_orphans(path.parent)
    try:
        with replacing(path) as temporary, temporary.open("wb") as file:
            _write(file, lambda: _map(temporary), checkpoint, origin)
            file.flush()
            file.write(WORD.pack(_core.checksum(_map(temporary))))
    except SeqglassError as error:
        if isinstance(error.__cause__, OSError):
            raise error.__cause__ from None
        raise
    _evict(path)
    if cached := _read(path, origin):
        return cached
    raise OSError(f"{path} changed as it was written")


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]


def _write(
    file: BinaryIO,
    read_back: Callable[[], memoryview],
    checkpoint: Checkpoint,
    origin: dict[str, Any],
) -> Index:
    # These need NumPy; a cached start does not.
    from seqglass.engines.native.packing import pack
    from seqglass.engines.native.screen import fit_screen

    index: Index = {}

    def append(weights: Iterable[tuple[str, bytes | bytearray]]) -> None:
        for name, data in weights:
            index[name] = (file.tell(), len(data))
            file.write(data)
            file.write(bytes(-len(data) % ALIGNMENT))
        file.flush()

    append(pack(checkpoint))
    append(fit_screen(checkpoint, read_back, index))
    offset = file.tell()
    description = json.dumps({"origin": origin, "index": index}).encode()
    file.write(description + b" " * (-(len(description) + WORD.size) % ALIGNMENT))
    file.write(WORD.pack(offset))
    return index


def _map(path: Path) -> memoryview:
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if sys.platform == "linux":
        with suppress(OSError):  # Each step reads more weights than the TLB covers in small pages.
            mapping.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(mapping)


def _evict(path: Path) -> None:
    """Drop a file from the page cache, where writing left small pages. Reading makes huge ones."""
    if sys.platform == "linux":
        with suppress(OSError), path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _describe(data: memoryview) -> Any:
    (offset,) = WORD.unpack(data[-2 * WORD.size : -WORD.size])
    return json.loads(bytes(data[offset : -2 * WORD.size]))


def _read(path: Path, origin: dict[str, Any]) -> tuple[memoryview, Index] | None:
    """None if the file is missing, cut, corrupt, or made from something else."""
    with suppress(OSError, ValueError, struct.error):
        data = _map(path)
        if WORD.unpack(data[-WORD.size :]) == (_core.checksum(data[: -WORD.size]),):
            description = _describe(data)
            if description["origin"] == origin:
                return data, {name: tuple(place) for name, place in description["index"].items()}
    return None


def _remove_orphans(folder: Path) -> None:
    """Delete the caches of models that are gone, and what killed processes left half written."""
    for path in folder.glob("*.int8"):
        with suppress(OSError, ValueError, LookupError, TypeError, struct.error):
            if not all(Path(name).exists() for name in _describe(_map(path))["origin"]["files"]):
                path.unlink()
    for path in folder.glob(".*.int8.*.partial"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                path.unlink()
