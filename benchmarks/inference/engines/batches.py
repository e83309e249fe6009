"""Text in and text out for a peer: tokenizing, and batches of like length for its workers."""

from concurrent.futures import ThreadPoolExecutor


def in_batches(job, settings, translate_batch, tokens=int):
    """Make a translator of lines from one of token lists. `tokens` is int for ids, or str."""
    encode, decode = tokenizer(job, tokens)
    size = settings["batch"]
    each = map if job.singly else ThreadPoolExecutor(settings["workers"]).map

    def translate(lines):
        sources = encode([job.prefix + line for line in lines])
        order = sorted(range(len(lines)), key=lambda at: -len(sources[at]))
        batches = [[sources[at] for at in order[n : n + size]] for n in range(0, len(order), size)]
        outputs = [decode(output) for batch in each(translate_batch, batches) for output in batch]
        return [output for _, output in sorted(zip(order, outputs, strict=True))]

    return translate


def tokenizer(job, tokens):
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_file=job.tokenizer)
    end, size, unknown = "</s>" if tokens is str else job.end_id, len(pieces), pieces.unk_id()

    def encode(texts):
        threads = 1 if job.singly else job.threads
        return [[*one, end] for one in pieces.encode(texts, out_type=tokens, num_threads=threads)]

    def decode(output):
        ids = pieces.piece_to_id(output) if tokens is str else output
        return pieces.decode([token for token in ids if token < size and token != unknown]) or ""

    return encode, decode
