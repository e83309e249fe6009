"""Make pocket, the model that ships in the package.

python scripts/pocket.py train DATA RUN   DATA holds train.en.gz, valid.de.gz and so on
python scripts/pocket.py pack RUN [OUT]   OUT is src/seqglass/pocket unless given
python scripts/pocket.py roles            measures the packaged heads' roles again, as pack does
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from seqglass.checkpoints import open_checkpoint, save_checkpoint
from seqglass.explain import Explainer, roles

PACKAGED = Path(__file__).parents[1] / "src" / "seqglass" / "pocket"
LENGTH_PENALTY = 1.0  # the best of 0.6, 1.0, 1.4 and 1.8 on the validation set
TRAINING = """
    train train.en.gz train.de.gz --valid valid.en.gz --valid valid.de.gz --epochs 9 --threads 1
    --set norm_place=post --set positions=sinusoidal --set bias=true --set d_model=192
    --set d_ff=512 --set heads=4 --set encoder_layers=3 --set decoder_layers=3
    --set vocab_size=6000 --set batch_tokens=3072 --set learning_rate=0.004 --set dropout=0.05
    --set token_dropout=0.02 --set max_positions=256 --set init=small --set guided_steps=0
    --set output_bias=false --set sample_rare=false --set augment=0 --set epsilon=1e-9
    --set warmup=100
"""


def train(data: Path, run: Path) -> None:
    command = [sys.executable, "-m", "seqglass", *TRAINING.split(), "--out", str(run.absolute())]
    sys.exit(subprocess.call(command, cwd=data))


def pack(run: Path, out: Path = PACKAGED) -> None:
    """Write the run's config, tokenizer and rounded weights, and nothing else of it."""
    checkpoint = open_checkpoint(run)
    search = replace(checkpoint.search, length_penalty=LENGTH_PENALTY)
    weights = {
        name: rounded(weight) if weight.ndim == 2 else weight
        for name, weight in checkpoint.weights.items()
    }
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as staging:
        save_checkpoint(replace(checkpoint, search=search), staging)
        Path(staging, "model.safetensors").write_bytes(save(weights, {"format": "pt"}))
        for path in sorted(Path(staging).iterdir()):
            print(f"{path.stat().st_size:>11,}  {path.replace(out / path.name)}")
    write_roles(out)


def write_roles(folder: Path = PACKAGED) -> None:
    """The playground labels the heads from this file, since it has no torch to measure them."""
    checkpoint = open_checkpoint(folder)
    explainer = Explainer(checkpoint, checkpoint.tasks[0])
    measured = roles.head_roles(explainer.model, checkpoint.tokenizer, "", explainer.search)
    (folder / "head-roles.json").write_text(json.dumps(roles.labels(measured)) + "\n", "utf-8")


def rounded(matrix: np.ndarray) -> np.ndarray:
    """Each row as whole numbers from -127 to 127 times one scale, in float16.

    A scale has 4 significant bits, so that its products fit float16's 11 exactly. A row's largest
    weight becomes 127 times the scale, so the usual max(|row|) / 127 finds that scale again.
    """
    rows, largest = np.arange(len(matrix)), np.abs(matrix).argmax(axis=1)
    exact = np.abs(matrix[rows, largest]) / 127
    last_bit = np.maximum(np.exp2(np.frexp(exact)[1] - 4.0), 2.0**-24)  # float16's least
    scales = np.maximum(np.rint(exact / last_bit), 1) * last_bit
    whole = np.rint(matrix / scales[:, None]).clip(-127, 127)
    whole[rows, largest] = 127 * np.sign(matrix[rows, largest])
    return (whole * scales[:, None]).astype(np.float16)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["train", data, run]:
            train(Path(data), Path(run))
        case ["pack", run, *out] if len(out) <= 1:
            pack(Path(run), *map(Path, out))
        case ["roles"]:
            write_roles()
        case _:
            sys.exit(__doc__)
