"""Greedy and beam search around a runtime that only runs graphs, with little Python in a step.

`runtime.encode(inputs)` gives the cross-attention keys and values by name. `runtime.step(inputs,
parents)` gives the decoder's outputs, after taking rows `parents` of its past (None: all in order).
"""

import numpy as np


def search(job, runtime, sources):
    """Token ids for each source. The sources come longest first."""
    beam, width = job.beam, len(sources[0])
    padding = np.arange(width) >= np.array([[len(source)] for source in sources])
    mask = np.float32(-1e30) * padding[:, None, None]
    padded = np.array([source + [0] * (width - len(source)) for source in sources])
    inputs = {"tokens": padded, "positions": np.arange(width), "mask": mask.repeat(width, 2)}
    memory = runtime.encode(inputs) | {"mask": mask.repeat(beam, 2)}

    hypotheses, parents = Hypotheses(job, sources), None
    while True:
        written = hypotheses.tokens
        inputs = {"tokens": written[:, :, -1].copy(), "positions": np.arange(written.shape[2])}
        parents = hypotheses.extend(*runtime.step(memory | inputs, parents))
        still_open = hypotheses.still_open()
        if not still_open.any():
            return [max(finished)[1] for finished in hypotheses.finished]
        if still_open.mean() <= 0.75:  # Dropping a sentence copies the others' keys and values.
            hypotheses.keep(still_open)
            memory = {name: values[still_open] for name, values in memory.items()}
            parents = np.flatnonzero(still_open) if parents is None else parents[still_open]


class Hypotheses:
    """A sentence is done when `beam` hypotheses have ended, as in CTranslate2, or at its limit."""

    def __init__(self, job, sources):
        self.job, count = job, len(sources)
        self.end_id = -1 if job.fixed_length else job.end_id
        self.finished = [[] for _ in sources]  # (score, tokens)
        self.sentences = np.arange(count)
        self.limits = np.array([job.limit(len(source)) for source in sources])
        self.wanted = np.full(count, job.beam)
        self.tokens = np.full((count, job.beam, 1), job.start_id)
        self.totals = np.zeros((count, job.beam), np.float32)
        self.totals[:, 1:] = -np.inf

    def extend(self, scores, best=None):
        """Add a token to each hypothesis. Gives the rows that the new ones continue."""
        if best is None:
            self.tokens = np.concatenate([self.tokens, scores.argmax(2)[:, :, None]], 2)
            self.finish(self.tokens[:, :, -1] == self.end_id, self.tokens, self.totals)
            return None
        count, beam, offered = best.shape
        rows = np.arange(count)[:, None]
        totals = (self.totals[:, :, None] + scores).reshape(count, -1)
        order = np.argsort(-totals)[:, : 2 * beam]
        totals, parents, chosen = totals[rows, order], order // offered, best.reshape(count, -1)
        tokens = np.concatenate([self.tokens[rows, parents], chosen[rows, order, None]], 2)
        ended = tokens[:, :, -1] == self.end_id
        self.finish(ended[:, :beam], tokens, totals)
        going = np.argsort(ended, kind="stable")[:, :beam]
        self.tokens, self.totals = tokens[rows, going], totals[rows, going]
        return rows * beam + parents[rows, going]

    def finish(self, ended, tokens, totals):
        length = tokens.shape[2] - 1
        stopping = (ended | (self.limits == length)[:, None]) & self.still_open()[:, None]
        for row, rank in np.argwhere(stopping):
            score = totals[row, rank] / length**self.job.length_penalty
            self.finished[self.sentences[row]].append((score, tokens[row, rank, 1:].tolist()))
            self.wanted[row] -= 1

    def still_open(self):
        return self.wanted > 0

    def keep(self, rows):
        self.sentences, self.limits = self.sentences[rows], self.limits[rows]
        self.wanted, self.tokens = self.wanted[rows], self.tokens[rows]
        self.totals = self.totals[rows]
