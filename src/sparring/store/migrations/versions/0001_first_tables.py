"""Facts, metrics, checkpoints, players, snapshots, replacements, series and games."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "facts",
        _required("name", sa.Text),
        _required("value", sa.JSON),
        sa.PrimaryKeyConstraint("name", name="facts_pk"),
    )
    op.create_table(
        "metrics",
        _required("name", sa.Text),
        *_point(),
        sa.Column("value", sa.Double),
        sa.PrimaryKeyConstraint("name", "seconds", "steps", "games", "updates", name="metrics_pk"),
    )
    op.create_table(
        "checkpoints",
        _required("id", sa.Integer),
        _required("path", sa.Text),
        *_point(),
        sa.PrimaryKeyConstraint("id", name="checkpoints_pk"),
        sa.UniqueConstraint("path", name="checkpoints_path_uq"),
    )
    op.create_table(
        "players",
        _required("id", sa.Integer),
        _required("name", sa.Text),
        _required("entry", sa.Text),
        _required("fingerprint", sa.Text),
        sa.PrimaryKeyConstraint("id", name="players_pk"),
        sa.UniqueConstraint("name", name="players_name_uq"),
    )
    op.create_table(
        "snapshots",
        _required("id", sa.Integer),
        _required("player_id", sa.Integer),
        sa.Column("parent_id", sa.Integer),
        _required("directory", sa.Text),
        _required("reason", sa.Text),
        *_point(),
        _required("learner", sa.Text),
        _required("status", sa.Text),
        sa.PrimaryKeyConstraint("id", name="snapshots_pk"),
        sa.UniqueConstraint("player_id", name="snapshots_player_id_uq"),
        sa.ForeignKeyConstraint(["player_id"], ["players.id"], name="snapshots_player_id_fk"),
        sa.ForeignKeyConstraint(["parent_id"], ["players.id"], name="snapshots_parent_id_fk"),
    )
    op.create_table(
        "replacements",
        *_point(),
        _required("learner", sa.Text),
        sa.Column("source", sa.Text),
        _required("before", sa.JSON),
        _required("after", sa.JSON),
        sa.PrimaryKeyConstraint("seconds", "steps", "games", "updates", "learner", name="replacements_pk"),
    )
    op.create_table(
        "series",
        *(_required(name, sa.Text) for name in ("kind", "first", "second")),
        *(_required(name, sa.BigInteger) for name in ("wins", "draws", "losses")),
        _required("margin", sa.Double),
        sa.Column("recent", sa.Double),
        _required("batch", sa.BigInteger),
        sa.PrimaryKeyConstraint("kind", "first", "second", name="series_pk"),
    )
    op.create_table(
        "games",
        _required("id", sa.Integer),
        _required("pairing", sa.Text),
        _required("number", sa.Integer),
        _required("round", sa.Integer),
        _required("steps", sa.Integer),
        _required("ending", sa.Text),
        sa.Column("forfeiter", sa.Integer),
        _required("reason", sa.Text),
        _required("line", sa.Text),
        _required("replay_file", sa.Text),
        _required("replay_start", sa.BigInteger),
        _required("replay_size", sa.Integer),
        sa.PrimaryKeyConstraint("id", name="games_pk"),
        sa.UniqueConstraint("pairing", "number", name="games_pairing_uq"),
    )
    op.create_table(
        "sides",
        _required("game_id", sa.Integer),
        _required("side", sa.Integer),
        _required("player_id", sa.Integer),
        _required("outcome", sa.Double),
        sa.PrimaryKeyConstraint("game_id", "side", name="sides_pk"),
        sa.ForeignKeyConstraint(["game_id"], ["games.id"], name="sides_game_id_fk"),
        sa.ForeignKeyConstraint(["player_id"], ["players.id"], name="sides_player_id_fk"),
    )
    op.create_index("sides_player_id_ix", "sides", ["player_id"])


def _required(name: str, kind: type[sa.types.TypeEngine]) -> sa.Column:
    return sa.Column(name, kind, nullable=False)


def _point() -> list[sa.Column]:
    counters = [_required(name, sa.BigInteger) for name in ("steps", "games", "updates")]
    return [_required("seconds", sa.Double), *counters]
