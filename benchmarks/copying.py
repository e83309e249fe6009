"""How well models from English copy what they must: stand-ins, numbers and names.

python benchmarks/copying.py DATA MODEL... --target fr [--tune] [--lines N]

DATA holds wmt/, markup/ and help/; docs/translating.md names their sources. Only the English side
of the last two is read, so they serve for any target.
"""

import argparse
import re
import warnings
from itertools import islice
from pathlib import Path

import sacrebleu

import seqglass
from seqglass.files.reading import read_lines
from seqglass.passage import new_text
from seqglass.translator.protection import marked

NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}\b")  # with a capital, inside a sentence


def share(name, flags):
    flags = list(flags)
    print(f"  {name:52} {sum(flags):5} of {len(flags):5} {sum(flags) / max(len(flags), 1):6.1%}")


def fallbacks(model, name, sources):
    """A paired tag is taken out before the model reads, so only the other lines test copying."""
    fell = ["fallback" in result.warnings for result in model.translate_detailed(sources)]
    atoms = [any(span.kind == "atom" for span in marked([new_text(line)])) for line in sources]
    share(f"{name}: lines that take the fallback", fell)
    share(
        "  of those with a placeholder, address or lone tag",
        (f for f, a in zip(fell, atoms, strict=True) if a),
    )


def news(model, sources, references):
    results = model.translate_detailed(sources)
    outputs = [result.text for result in results]
    changed = [(result.source, "changed_number" in result.warnings) for result in results]
    share("news: lines whose numbers change", (flag for _, flag in changed))
    share("  of those with a digit", (flag for text, flag in changed if re.search(r"\d", text)))
    share(
        "news: names lost, of those that the reference keeps",
        (
            name not in output
            for source, reference, output in zip(sources, references, outputs, strict=True)
            for name in NAME.findall(source)
            if name in reference
        ),
    )
    share("news: lines that take the fallback", ("fallback" in one.warnings for one in results))
    print(f"  news: {sacrebleu.corpus_bleu(outputs, [references]).score:.2f} BLEU")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--target", choices=["de", "fr"], required=True)
    parser.add_argument("--tune", action="store_true", help="use the sets meant for tuning")
    parser.add_argument("--lines", type=int, help="take only the first so many of each set")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()

    def lines(name):
        return list(islice(read_lines(arguments.data / f"{name}.gz"), arguments.lines))

    year = f"wmt/newstest{2013 if arguments.tune else 2014}.en-{arguments.target}"
    tagged = ("help/valid", "markup/eurlex") if arguments.tune else ("help/test", "markup/glossary")
    warnings.simplefilter("ignore", seqglass.TranslationWarning)
    for name in arguments.models:
        print(name)
        with seqglass.load(name, target=arguments.target, threads=arguments.threads) as model:
            for one in tagged:
                fallbacks(model, one, lines(f"{one}.en"))
            news(model, lines(f"{year}.en"), lines(f"{year}.{arguments.target}"))


if __name__ == "__main__":
    main()
