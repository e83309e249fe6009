"""Engines run a model: token ids in, scored hypotheses out."""

import logging
from collections.abc import Collection

from seqglass.checkpoints.checkpoint import Checkpoint
from seqglass.engines.protocol import Engine
from seqglass.engines.threads import SharedThreads, choose_threads
from seqglass.errors import SeqglassError, require_extra

logger = logging.getLogger(__name__)


def open_engine(
    checkpoint: Checkpoint,
    engine: str | None = None,
    precision: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    shortlist: Collection[int] | None = None,
    shared: SharedThreads | None = None,
    screen: bool = True,
) -> Engine:
    """The native engine, unless the model, the arguments or the installation call for torch."""
    _check_choice("engine", engine, ("native", "torch"))
    _check_choice("precision", precision, ("int8", "float32", "bfloat16"))
    threads = choose_threads(threads)

    needs_torch = (
        engine == "torch" or precision not in (None, "int8") or device not in (None, "cpu")
    )
    needs_native = engine == "native" or precision == "int8" or shortlist is not None
    if needs_torch and needs_native:
        raise SeqglassError(
            "These options need different engines. The native engine runs int8 on the CPU and "
            "takes a shortlist; the torch engine runs float32 or bfloat16 on the CPU or CUDA."
        )
    if checkpoint.config.variants:
        _explain_variants(checkpoint.config.variants, needs_native, needs_torch)
    elif needs_torch:
        require_extra("torch", "torch", "The torch engine")
    else:
        try:
            from seqglass.engines.native import NativeEngine
        except ImportError as error:
            _explain_missing_native(error, needs_native)
        else:
            return NativeEngine(checkpoint, threads, shortlist, shared, screen=screen)

    from seqglass.engines.torch import TorchEngine

    return TorchEngine(
        checkpoint, precision=precision, device=device, threads=threads, shared=shared
    )


def _check_choice(name: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise SeqglassError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def _explain_variants(variants: list[str], needs_native: bool, needs_torch: bool) -> None:
    reason = f"The native engine does not run models with {' and '.join(variants)}."
    if needs_native:
        raise SeqglassError(
            f"{reason} Use the torch engine, which has no int8 precision and takes no shortlist."
        )
    require_extra("torch", "torch", f"{reason} Running this one")
    if not needs_torch:
        logger.warning("%s Using the slower torch engine.", reason)


def _explain_missing_native(error: ImportError, required: bool) -> None:
    reason = (
        f"The native engine is not part of this installation ({error}). "
        "To get it, install a C++20 compiler and then seqglass again."
    )
    if required:
        raise SeqglassError(reason) from error
    require_extra("torch", "torch", f"{reason} Running without it")
    logger.warning("%s Using the slower torch engine.", reason)
