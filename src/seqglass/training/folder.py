"""A run's files inside its model folder, and the lock that keeps a second run out."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import filelock
import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from seqglass.checkpoints.folder import CONFIG_FILE
from seqglass.checkpoints.tokenizers.sentencepiece import SentencePieceTokenizer
from seqglass.errors import SeqglassError
from seqglass.files import write_whole
from seqglass.training.batches import Position
from seqglass.training.loop import Progress

_LEFT_BY_THE_SYSTEM = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class RunFolder:
    """The paths of a training run's files, and the reading and writing of its state."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "report.html"
        self._training = path / "training"
        self.log = self._training / "log.jsonl"
        self.set_aside = self._training / "set-aside.tsv"
        self.tensorboard = self._training / "tensorboard"
        self.record = self._training / "run.json"
        self._lock = filelock.FileLock(self._training / "lock", blocking=False)
        self._resume = self._training / "resume"  # gone once the run is finished
        self._vocabulary = self._resume / "vocabulary.model"
        self._state = self._resume / "state.safetensors"
        self.snapshots = _Snapshots(self._resume)
        self._is_new = False

    def claim(self) -> None:
        """Lock the folder for this process. The system lifts the lock if the process dies."""
        with self.writing():
            self._refuse_other_content()
            self._is_new = not self.path.exists()
            self._training.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise SeqglassError(
                    f"Another run is training into {self.path}. Wait for it, or give another --out."
                ) from None
            for half_written in list(self.path.rglob(".*.partial")):
                half_written.unlink()

    def _refuse_other_content(self) -> None:
        if not self.path.exists() or self.record.is_file():
            return
        if not self.path.is_dir():
            raise SeqglassError(f"{self.path} is a file. Give --out a new or an empty folder.")
        names = {entry.name for entry in self.path.iterdir()} - _LEFT_BY_THE_SYSTEM
        # A run that was killed before its record was whole leaves only these.
        if self._training.is_dir() and all(
            entry.name == "lock" or entry.match(".*.partial") for entry in self._training.iterdir()
        ):
            names.discard(self._training.name)
        if names:
            raise SeqglassError(
                f"{self.path} holds something else ({min(names)}). "
                "Give --out a new or an empty folder."
            )

    def release(self) -> None:
        if not self._lock.is_locked:
            return
        self._lock.release()
        if not self.record.exists():  # The run was refused: leave nothing behind.
            with suppress(OSError):
                Path(self._lock.lock_file).unlink(missing_ok=True)
                self._training.rmdir()
                if self._is_new:
                    self.path.rmdir()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = error.strerror or error
            raise SeqglassError(f"Cannot write in {self.path}: {reason}.") from error

    def scratch(self) -> IO[bytes]:
        """A file that vanishes when closed. It lies here because /tmp is often held in memory."""
        return tempfile.TemporaryFile(dir=self._training if self._lock.is_locked else None)

    @property
    def has_model(self) -> bool:
        return (self.path / CONFIG_FILE).exists()

    @property
    def can_resume(self) -> bool:
        return self._state.exists()

    def read_record(self) -> dict[str, Any] | None:
        """An earlier run's run.json, or None if that run saved no weights."""
        if not (self.has_model or self.can_resume):
            return None
        with self.reading(self.record):
            record: dict[str, Any] = json.loads(self.record.read_bytes())
            if not isinstance(record["command"], dict) or not isinstance(record["finished"], bool):
                raise ValueError("not a run's record")
        return record

    def write_record(self, record: Mapping[str, Any]) -> None:
        write_whole(self.record, json.dumps(record, indent=2) + "\n")
        if record["finished"]:
            shutil.rmtree(self._resume, ignore_errors=True)

    def read_vocabulary(self, record: Mapping[str, Any]) -> bytes:
        saved = self.path / SentencePieceTokenizer.file_name
        with self.reading(path := saved if record["finished"] else self._vocabulary):
            return path.read_bytes()

    def write_vocabulary(self, vocabulary: bytes) -> None:
        """Begin the resume state. A base model's run has no vocabulary of its own."""
        self._resume.mkdir(exist_ok=True)
        if vocabulary:
            write_whole(self._vocabulary, vocabulary)

    def save_state(self, state: dict[str, Tensor], progress: Progress, log_length: int) -> None:
        """Save the resume state, as one file so that its parts are always of the same step."""
        notes = {"progress": json.dumps(asdict(progress)), "log_length": str(log_length)}
        write_whole(self._state, safetensors.torch.save(state, notes))

    def load_state(self, state: dict[str, Tensor]) -> tuple[Progress, int]:
        """Fill the tensors, and return the progress and the log's length at that moment."""
        with self.reading(self._state), safe_open(self._state, "pt") as saved:
            for name, tensor in state.items():
                tensor.copy_(saved.get_tensor(name))
            notes = saved.metadata()
            values = json.loads(notes["progress"])
            values["position"] = Position(**values["position"])
            return Progress(**values), int(notes["log_length"])

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise SeqglassError(
                f"{path} is damaged, so the run cannot go on. Give another --out; "
                f"with --base {self.path} it starts from any model that was saved."
            ) from error


class _Snapshots(MutableMapping[int, dict[str, Tensor]]):
    """Weights by step, on disk: twenty of the paper's big model would not fit in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, step: int) -> Path:
        return self._folder / f"snapshot-{step}.safetensors"

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        try:
            return safetensors.torch.load(self._path(step).read_bytes())
        except (OSError, SafetensorError) as error:
            raise SeqglassError(f"{self._path(step)} is missing or damaged.") from error

    def __setitem__(self, step: int, weights: dict[str, Tensor]) -> None:
        write_whole(self._path(step), safetensors.torch.save(weights))

    def __delitem__(self, step: int) -> None:
        self._path(step).unlink()

    def __iter__(self) -> Iterator[int]:
        paths = self._folder.glob("snapshot-*.safetensors")
        return (int(path.stem.partition("-")[2]) for path in paths)

    def __len__(self) -> int:
        return sum(1 for _ in self)
