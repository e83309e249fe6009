"""seqglass at its defaults, but for what would give it other work than the peers have."""

import warnings


def load(job, folder, settings):
    import seqglass

    warnings.simplefilter("ignore")  # Fixed lengths end at the limit on purpose.
    # A screen fitted to random weights would say nothing of real ones. Older versions have none.
    if job.fixed_length and "screen" in seqglass.load.__kwdefaults__:
        settings = {"screen": False}
    model = seqglass.load(job.model, target=job.target, threads=job.threads, **settings)
    options = {"beam": job.beam, "raw": True, "stop_loops": False}
    if job.fixed_length:
        options |= {"min_length": job.fixed_length, "max_length": job.fixed_length}
    return lambda lines: model.translate(lines, **options)
