"""Going on with a run, finished or not, that is given a larger budget."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from seqglass.checkpoints import open_checkpoint
from seqglass.config import ModelConfig, SearchOptions
from seqglass.errors import SeqglassError
from seqglass.training.batches import PairStore, shuffled_batches
from seqglass.training.folder import RunFolder
from seqglass.training.log import last_end
from seqglass.training.loop import Progress
from seqglass.training.lora import Adapted
from seqglass.training.presets import Resources, plan_fine_tuning, plan_new
from seqglass.training.recipe import Budget
from seqglass.training.trainer import Trainer


def extended_record(
    record: dict[str, Any], resources: Resources, folder: RunFolder
) -> dict[str, Any]:
    """The run's record under the new budget, with dropout for the epochs that this gives."""
    command, budget = record["command"], resources.budget
    before = Budget(**command["budget"])
    _refuse_unless_larger(before, budget, record["finished"], folder)
    earlier = [*record.get("earlier_budgets", []), asdict(before)]
    # planned_epochs itself stays: it chooses the validation pairs, whose losses must compare.
    epochs = record["planned_epochs"] * budget.amount / Budget(**earlier[0]).amount
    resources = replace(resources, budget=Budget(epochs=epochs))
    model, recipe = record["model"], record["recipe"]
    if command["preset"]:
        fitted = plan_new(command["preset"], resources, {})
    else:
        fitted = plan_fine_tuning(ModelConfig(**model), SearchOptions(), resources, {})

    def raised(values: dict[str, Any], name: str, value: float) -> dict[str, Any]:
        return values if name in command["settings"] else values | {name: max(values[name], value)}

    return record | {
        "command": command | {"budget": asdict(budget)},
        "earlier_budgets": earlier,
        "model": raised(model, "dropout", fitted.config.dropout),
        "recipe": raised(recipe, "token_dropout", fitted.recipe.token_dropout),
        "finished": False,
    }


def _refuse_unless_larger(
    before: Budget, budget: Budget, finished: bool, folder: RunFolder
) -> None:
    if before.unit == budget.unit and budget.amount > before.amount:
        return
    held = f"{folder.path} holds {'a finished' if finished else 'an unfinished'} run with {before}"
    if before:
        advice = f"To train longer, give --{before.unit} above {before.amount:.12g}, in all."
    else:
        advice = f"To train its model further, give --base {folder.path} and another --out."
    if not finished:
        advice = f"To resume it, give {before}. {advice}"
    raise SeqglassError(
        f"{held}, which cannot change to {budget}. {advice} "
        "To start again, give another --out or delete the folder."
    )


def reopen(folder: RunFolder, trainer: Trainer, store: PairStore) -> tuple[Progress, int]:
    """Load a finished run's best weights, and return its progress and its log's length.

    Its resume state is gone, so the optimiser starts anew, and the place in the data is found by
    drawing the same batches again.
    """
    with folder.reading(folder.log):
        end, log_length = last_end(folder.log)
        progress = Progress(step=end["step"], seconds=end["seconds"])
    batches = shuffled_batches(store, trainer.recipe.batch_tokens, trainer.seed, progress.position)
    for batch, position in islice(batches, progress.step):
        progress.count(batch, position)
    saved = open_checkpoint(folder.path).weights
    try:
        _load(trainer, {name: torch.tensor(saved[name]) for name in saved})
    except (KeyError, RuntimeError) as error:
        raise SeqglassError(
            f"The model in {folder.path} is not the one that this run trained. "
            f"To train it further, give --base {folder.path} and another --out."
        ) from error
    return progress, log_length


@torch.no_grad()
def _load(trainer: Trainer, saved: Mapping[str, Tensor]) -> None:
    weights = dict(saved)
    for name, module in trainer.model.named_modules():
        if isinstance(module, Adapted):
            change = saved[f"{name}.weight"] - module.weight.cpu()
            weights[f"{name}.up"], weights[f"{name}.down"] = _factors(change, module.down.cpu())
    for name, weight in trainer.weights.items():
        weight.copy_(weights[name])


def _factors(change: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
    """Unmerge LoRA: `up` and `down` whose product is `change`, by a round of subspace iteration."""
    if change.any():
        columns = torch.linalg.qr(change @ down.T).Q
        basis = torch.linalg.qr(change.T @ columns).Q.T
        down = torch.cat([basis, down[len(basis) :]])  # The rank may exceed a small matrix's.
    rank = min(len(down), *change.shape)
    return F.pad(change @ down[:rank].T, (0, len(down) - rank)), down
