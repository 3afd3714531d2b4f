"""`sdeclass simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sdeclass.cli.options import Seed, output_option


def simulate(
    problem: Annotated[
        str,
        Argument(
            metavar="PROBLEM",
            help="double-layer, cosine, rotation, double-well, van-der-pol or ring. "
            "double-layer-10 sets the dimension, and cosine-2.5 sets theta.",
        ),
    ],
    per_class: Annotated[
        int, Option(metavar="N", min=1, help="The number of tracks in each class.")
    ] = 100,
    output: Annotated[
        Path | None,
        output_option("CSV, TSV, xlsx, Parquet or npz. By default, CSV on standard output."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write labelled tracks of a problem with a known Bayes rule."""
    from sdeclass.io.results import write_paths
    from sdeclass.problems import by_name

    write_paths(by_name(problem).simulate(per_class, seed), output)
