"""BLEU after a budget of minutes on Multi30k or Europarl, from raw text to saved model.

    python benchmarks/training_quality.py MULTI30K --out m30k --minutes 10
    python benchmarks/training_quality.py MULTI30K --out t5 --minutes 10 --base google-t5/t5-small
    python benchmarks/training_quality.py EUROPARL --out en-fr --target fr \\
        --valid "" --test WMT/newstest2014.en-fr

A set is named by its files' path, less ".en.gz", absolute or within the corpus's folder. Other
options go to `seqglass train`. To choose between settings, give the validation set as `--test`.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

SEQGLASS = [sys.executable, "-m", "seqglass"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, help="the folder with train.en.gz and the rest")
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the model")
    parser.add_argument("--minutes", default="10")
    parser.add_argument("--base")
    parser.add_argument("--source", default="en")
    parser.add_argument("--target", default="de")
    parser.add_argument("--valid", default="val", help="if empty, pairs are held out")
    parser.add_argument("--test", default="test_2016_flickr")
    arguments, passed_on = parser.parse_known_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists, and a resumed run would not be timed whole.")
    languages = ["--source", arguments.source, "--target", arguments.target]

    def files(split):
        return [arguments.data / f"{split}.{code}.gz" for code in languages[1::2]]

    def evaluate(*options):
        command = ["evaluate", arguments.out, *files(arguments.test), "--beam=4", "--json"]
        output = subprocess.check_output([*SEQGLASS, *command, *languages, *options])
        return json.loads(output)

    base = ["--base", arguments.base] if arguments.base else []
    valid = ["--valid", *files(arguments.valid)] if arguments.valid else []
    command = ["train", *files("train"), *valid, "--out", arguments.out]
    started = time.monotonic()
    subprocess.run(
        [*SEQGLASS, *command, "--minutes", arguments.minutes, *languages, *base, *passed_on],
        check=True,
    )
    print(f"wall clock           {time.monotonic() - started:.0f} s")

    cased = evaluate("--engine=native", *(["--against", arguments.base] if base else []))
    print(
        "cased BLEU, int8     {:.2f} ({:.2f} to {:.2f})".format(
            cased["bleu"], *cased["bleu_interval"]
        )
    )
    print(f"lowercased, int8     {evaluate('--engine=native', '--lowercase')['bleu']:.2f}")
    print(f"cased BLEU, float32  {evaluate('--precision=float32')['bleu']:.2f}")
    if base:
        gain, p_value = (cased["against"][key] for key in ("bleu_difference", "bleu_p_value"))
        print(f"gain over the base   {gain:+.2f} (p = {p_value:.3f})")
    print(cased["signature"])


if __name__ == "__main__":
    main()
