"""Curves as an image file. matplotlib is an optional dependency, so it is imported only when asked for."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path

from extender.documents import InputError

FORMATS = (".png", ".svg", ".pdf")

Curve = Sequence[tuple[float, float]]


def check_can_plot(path: Path) -> None:
    """Called before a long run, so that it does not end in an error that was there from the start."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"--plot: {path} must end in one of {', '.join(FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"--plot: there is no folder {path.parent}")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("--plot needs matplotlib: pip install 'gangway-extender[plot]'")


def save_plot(
    path: Path, curves: Mapping[str, Sequence[Curve]], *, title: str, across: str, up: str, counts: bool
) -> None:
    """One colour for each name, and a line for each of its curves. `counts` makes the scale logarithmic."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    for position, (name, runs) in enumerate(curves.items()):
        for number, curve in enumerate(runs):
            axes.step(
                *zip(*curve, strict=True),
                where="post",
                color=f"C{position}",
                linewidth=1.2,
                alpha=1 if len(runs) == 1 else 0.7,
                label=None if number else name,
                zorder=len(curves) - position + 2,
            )
    if counts:
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set_title(title, loc="left", fontsize="medium", parse_math=False)
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="upper left")
    try:
        figure.savefig(path, dpi=110)
    except OSError as error:
        raise InputError(f"--plot: {path}: {error.strerror}") from None
