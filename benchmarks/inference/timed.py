"""One engine doing one job, text in to text out, in a process of its own.

The request comes as JSON on stdin. The outputs, seconds and peak memory leave as JSON on stdout.
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

from job import Job


def peak_megabytes():
    """Linux only. It counts mapped files, and unlike getrusage nothing of the parent."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main(engine, job, folder, settings, warm_up, lines):
    job = Job(**job)
    translate = import_module(engine).load(job, Path(folder), settings)

    def translate_all(lines):
        calls = [[line] for line in lines] if job.singly else [lines]
        return [output for call in calls for output in translate(call)]

    translate_all(warm_up)
    start = time.perf_counter()
    outputs = translate_all(lines)
    seconds = time.perf_counter() - start
    return {"outputs": outputs, "seconds": seconds, "megabytes": peak_megabytes()}


if __name__ == "__main__":
    json.dump(main(**json.load(sys.stdin)), sys.stdout)
