"""The options that send a directory's rows to PostgreSQL, and its files to a bucket."""

from typing import Annotated

import typer

DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        "--database",
        metavar="URL",
        help="Keep results and metrics in PostgreSQL: postgresql://USER@HOST/DATABASE.",
        rich_help_panel="Storage",
    ),
]
FilesUrl = Annotated[
    str | None,
    typer.Option(
        "--files",
        metavar="URL",
        help="Keep weights and replays in a bucket too: s3://BUCKET/FOLDER or gs://BUCKET/FOLDER.",
        rich_help_panel="Storage",
    ),
]
