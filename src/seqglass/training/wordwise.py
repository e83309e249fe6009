"""Tokenizing a corpus with a cache of its words."""

from array import array
from collections.abc import Callable

from seqglass.checkpoints.tokenizers.sentencepiece import SentencePieceTokenizer

CACHED_WORDS = 1 << 17
LONGEST_MEAN_WORD = 20  # characters; in a script without spaces, a "word" never comes again


class WordwiseTokenizer(SentencePieceTokenizer):
    """The same ids, sooner. Only for a vocabulary learned here, whose pieces stay within a word."""

    def __init__(self, model: bytes) -> None:
        super().__init__(model)
        self._cache = _WordCache(self.processor.encode)

    def encode_source(self, text: str) -> list[int]:
        return [*self.encode_target(text), self.end_id]

    def encode_target(self, text: str) -> list[int]:
        words = text.split(" ")
        # SentencePiece takes its own sign for a space, but not everywhere.
        if len(text) > LONGEST_MEAN_WORD * len(words) or "▁" in text:
            return super().encode_target(text)
        return array("i", b"".join(map(self._cache.__getitem__, words))).tolist()


class _WordCache(dict[str, bytes]):
    """Each word's ids, packed. Starting anew when full costs far less than an LRU's bookkeeping."""

    def __init__(self, encode: Callable[[str], list[int]]) -> None:
        self._encode = encode

    def __missing__(self, word: str) -> bytes:
        if len(self) >= CACHED_WORDS:
            self.clear()
        self[word] = ids = array("i", self._encode(word)).tobytes()
        return ids
