"""A tokenizer whose ids are those of one SentencePiece model, as in a model trained here."""

from collections.abc import Mapping, Sequence
from functools import cache

from sentencepiece import SentencePieceProcessor

from seqglass.errors import SeqglassError

_BYTE = "\ud800"  # stands for part of a character; no piece holds a surrogate


def load_sentencepiece(model: bytes, file_name: str) -> SentencePieceProcessor:
    processor = SentencePieceProcessor()
    try:
        processor.LoadFromSerializedProto(model)
    except (RuntimeError, OSError, ValueError) as error:
        raise SeqglassError(f"{file_name} is not a SentencePiece model.") from error
    return processor


def piece_spans(processor: SentencePieceProcessor, text: str) -> list[tuple[int, int]]:
    """For each piece of `text`, the characters that it came from."""
    return list(processor.encode(text, out_type="offset_mapping")["offsets"])


class SentencePieceTokenizer:
    """One vocabulary for both languages. A source is its pieces, then the end token."""

    kind = "sentencepiece"
    file_name = "sentencepiece.model"
    source_start = 0

    def __init__(self, model: bytes) -> None:
        self._files: Mapping[str, bytes] = {self.file_name: model}
        self.processor = load_sentencepiece(model, self.file_name)
        self.size: int = self.processor.get_piece_size()
        self.end_id: int = self.processor.eos_id()
        if self.end_id < 0:
            raise SeqglassError(f"{self.file_name} has no end token.")
        spells_bytes = self.processor.is_byte(self.processor.piece_to_id("<0x00>"))
        self.unknown_id: int | None = None if spells_bytes else self.processor.unk_id()
        self._special = {
            self.processor.pad_id(),
            self.processor.bos_id(),
            self.processor.unk_id(),
            self.end_id,
        }
        self._drops_space = not self.processor.decode([self.processor.piece_to_id("▁")])
        self._spelling = cache(self._spell)

    def encode_source(self, text: str) -> list[int]:
        return [*self.processor.encode(text), self.end_id]

    def encode_target(self, text: str) -> list[int]:
        return list(self.processor.encode(text))

    def decode(self, ids: Sequence[int]) -> str:
        # Joining the pieces is much faster, and the same for words that open with one space.
        text = "".join(map(self._spelling, ids))
        if self._drops_space and text[:1] == " " != text[1:2] and _BYTE not in text:
            return text[1:]
        written = [token for token in ids if token < self.size and token not in self._special]
        return str(self.processor.decode(written)) if written else ""

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [
            self.processor.id_to_piece(token) if token < self.size else self._beyond(token)
            for token in ids
        ]

    def source_spans(self, text: str) -> list[tuple[int, int]]:
        return [*piece_spans(self.processor, text), (len(text), len(text))]

    def files(self) -> Mapping[str, bytes]:
        return self._files

    def _spell(self, token: int) -> str:
        if token >= self.size or token in self._special or self.processor.is_control(token):
            return ""
        piece: str = self.processor.id_to_piece(token)
        return _BYTE if self.processor.is_byte(token) else piece.replace("▁", " ")

    def _beyond(self, token: int) -> str:
        """A model may have more rows than its tokenizer has pieces."""
        return f"<unused_{token}>"
