"""The run's log: one JSON object a line, and on request the same numbers for TensorBoard."""

import json
import os
from pathlib import Path
from typing import Any

Entry = dict[str, Any]
_CURVES = {"train": ("loss", "learning_rate", "tokens_per_second"), "validation": ("loss", "bleu")}


class Log:
    def __init__(self, path: Path, length: int, step: int, tensorboard: Path | None) -> None:
        """Open the log, cut to `length` bytes: a resumed run repeats the steps after `step`."""
        self._path = path
        with path.open("ab") as file:
            self.length = file.truncate(min(length, file.tell()))
        self._board: Any = None
        if tensorboard is not None:
            from torch.utils.tensorboard.writer import SummaryWriter

            purge_step = step + 1 if step else 0
            self._board = SummaryWriter(str(tensorboard), purge_step=purge_step)

    def write(self, event: str, **values: Any) -> Entry:
        entry = {"event": event, **values}
        with self._path.open("ab") as file:
            self.length += file.write(json.dumps(entry, ensure_ascii=False).encode() + b"\n")
        if self._board is not None:
            for name in _CURVES.get(event, ()):
                self._board.add_scalar(f"{event}/{name}", values[name], values["step"])
        return entry

    def sync(self) -> int:
        """Flush the log to disk, and return its length."""
        with self._path.open("ab") as file:
            os.fsync(file.fileno())
        if self._board is not None:
            self._board.flush()
        return self.length

    def entries(self) -> list[Entry]:
        return [json.loads(line) for line in self._path.read_bytes().splitlines()]

    def close(self) -> None:
        if self._board is not None:
            self._board.close()


def last_end(path: Path) -> tuple[Entry, int]:
    """A finished run's last "end" entry, and the log's length up to there."""
    lines = path.read_bytes().splitlines(keepends=True)
    at = max(at for at, line in enumerate(lines) if line.startswith(b'{"event": "end"'))
    return json.loads(lines[at]), sum(map(len, lines[: at + 1]))
