"""What an engine is asked to do. Each timed process imports this, so it imports little."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    model: str  # a folder or a Hub name
    tokenizer: str  # the SentencePiece file that the peers tokenize with
    language: str  # into which the English is translated
    target: str | None  # the same, unless the model names no languages
    prefix: str
    start_id: int
    end_id: int
    max_length: int
    max_extra_length: int | None
    length_penalty: float
    beam: int = 1
    fixed_length: int | None = None  # of every output, where the text means nothing
    singly: bool = False  # one sentence a call
    threads: int = 2

    def limit(self, source_length):
        """The most output tokens for a source, as in seqglass."""
        extra = self.max_extra_length or self.max_length
        return self.fixed_length or min(self.max_length, source_length + extra)

    def batching(self):
        """Ways to share out the work, for a peer to choose from. The likeliest comes first."""
        if self.singly:  # With one sentence in hand, a second worker is one thread fewer.
            return {"workers": [1, self.threads], "batch": [1]}
        sizes = [16, 8, 32, 64, 128] if self.beam == 1 else [8, 4, 16, 32]
        return {"workers": [self.threads, 1], "batch": sizes}
