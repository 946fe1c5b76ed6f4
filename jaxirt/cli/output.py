"""Writing a command's files."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from jaxirt.data.files import write_csv

# The exit status when the files are written but a fit did not converge.
NOT_CONVERGED = 3


def refuse_overwriting(out: Path, names: Iterable[str], overwrite: bool, *inputs: Path) -> None:
    """Earlier results give way only on request, and the `inputs` never."""
    if out.is_file():
        raise ValueError(f"{out} is a file. Give a folder as --out.")
    for name in names:
        if (out / name).exists() and not (out / name).is_file():
            raise ValueError(f"{out / name} is a folder or a device. Choose another --out.")
        for file in inputs:
            if (out / name).exists() and file.exists() and file.samefile(out / name):
                raise ValueError(f"The results would replace {file}. Choose another --out.")
        if (out / name).exists() and not overwrite:
            raise ValueError(f"{out / name} exists. Choose another --out, or add --overwrite.")


def write_results(out: Path, results: dict[str, pd.DataFrame | Callable[[Path], object]]) -> None:
    """Move the files into place only once all are written, so a failure leaves the old ones."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        for name, result in results.items():
            if isinstance(result, pd.DataFrame):
                write_csv(result, Path(scratch, name))
            else:
                result(Path(scratch, name))
            if (out / name).exists():
                # Scores that were private stay so.
                shutil.copymode(out / name, Path(scratch, name))
        for name in results:
            Path(scratch, name).replace(out / name)
