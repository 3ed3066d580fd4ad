"""An OpenSpiel game as a batch, with one state in each slot. Chance uses the slot's random generator."""

import random
from abc import abstractmethod
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn, Self

import numpy as np
import pyspiel

from sparring.errors import GameError, InputError
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.game import REWARD_TERMS, AdaptedGame
from sparring.games.adapters.quiet import loading_quietly, prints_to_stderr
from sparring.games.adapters.spiel_boards import board_shape, buffered_reader, first_moves
from sparring.games.adapters.spiel_chess import checked_fen, from_notation
from sparring.games.adapters.spiel_labels import short_label
from sparring.games.adapters.spiel_symmetries import Reader, find_symmetries
from sparring.games.adapters.spiel_tree import GameTree
from sparring.games.adapters.teams import assign_teams, outcomes
from sparring.games.blame import explain
from sparring.games.interface import Batch, status_fields
from sparring.games.masks import masks_of
from sparring.games.own_spaces import OwnSpaces, as_rows
from sparring.games.seeds import derive
from sparring.games.spec import Head, Observation, Role, Seat, Spec, Symmetry

OBSERVATION = "observation"
CHANCE, SIMULTANEOUS, TERMINAL = -1, -2, -4
"""OpenSpiel's values of `current_player` that are not seats."""
_Type = pyspiel.GameType
# In these games a seat tries again after a move that fails, and its opponent is not told.
_WITH_RETRIES = ("phantom_", "dark_hex", "kriegspiel")
_WORD = (1 << 64) - 1


class SpielGame(AdaptedGame):
    tree: GameTree | None = None
    """The game's whole tree, if it is small enough to be stepped from that."""

    def __init__(
        self, argument: Argument, rules: Any, teams: object, max_steps: int, as_planes: bool
    ) -> None:
        super().__init__(argument)
        kind, seats = rules.get_type(), rules.num_players()
        self.rules, self.kind, self.is_chess = rules, kind, kind.short_name == "chess"
        if kind.dynamics == _Type.Dynamics.MEAN_FIELD:
            raise InputError("mean-field games are not supported")
        if not (kind.provides_observation_tensor or kind.provides_information_state_tensor):
            raise InputError("OpenSpiel gives no observation tensor for it")
        if not rules.num_distinct_actions():
            raise InputError("OpenSpiel does not number its moves")
        perfect = kind.information == _Type.Information.PERFECT_INFORMATION
        simultaneous = kind.dynamics == _Type.Dynamics.SIMULTANEOUS
        self.samples_chance_itself = kind.chance_mode == _Type.ChanceMode.SAMPLED_STOCHASTIC
        self._takes_seed = (
            self.samples_chance_itself and "rng_seed" in unwrapped(rules).parameter_specification
        )
        self._recalls = kind.provides_information_state_tensor and not (
            perfect and kind.provides_observation_tensor
        )
        self._adds_seat = seats > 1  # Even an information state may not say whose it is.
        # Chess960 declares itself deterministic, but starts with a chance node.
        is_fixed = kind.chance_mode == _Type.ChanceMode.DETERMINISTIC
        is_fixed = is_fixed and not rules.new_initial_state().is_chance_node()
        shape = rules.information_state_tensor_shape() if self._recalls else rules.observation_tensor_shape()
        self.tensor_size = int(np.prod(shape))
        self._reads_buffer = perfect and not self._recalls
        first = first_moves(rules) if is_fixed and self._reads_buffer and not simultaneous else {}
        board = board_shape(tuple(shape), first) if first else None
        self.shortens_labels = bool(board) and all(short_label(text) != text for text in first.values())
        self.pass_move = next((move for move, text in first.items() if short_label(text) == "pass"), None)
        """The pass, in a game such as Go where a seat may choose it."""
        if as_planes and not (board or len(shape) == 3):
            raise InputError("option 'planes' needs a board, and this game's tensor shows none")
        space = self._observation(board if as_planes and board else shape, seats)
        if board and board != tuple(shape) and not as_planes:
            self.assumption = (
                f"OpenSpiel gives this board's tensor the shape {list(shape)}. With the game's option "
                f"planes=true it is {list(board)}, which suits a convolutional network."
            )
        role = Role({OBSERVATION: space}, {"move": Head(rules.num_distinct_actions())})
        self.spec = Spec(
            [Seat(team) for team in assign_teams(teams, [f"player_{seat}" for seat in range(seats)])],
            {"player": role},
            max_steps,
            REWARD_TERMS,
            simultaneous,
            perfect_information=perfect,
            deterministic=is_fixed,
            copyable=not self.samples_chance_itself,
            symmetries=self._symmetries(board) if board else (),
            scored=not _is_won_or_lost(rules),
            secret_steps=unwrapped(rules).short_name.startswith(_WITH_RETRIES),
        )
        # Some boards search for a winner each time that they are asked for the returns.
        self.pays_only_at_end = (
            bool(board) or self.is_chess
        ) and kind.reward_model == _Type.RewardModel.TERMINAL
        if np.isfinite(bounds := (rules.min_utility(), rules.max_utility())).all():
            self.return_bounds = bounds

    def _symmetries(self, board: tuple[int, int, int]) -> list[Symmetry]:
        with suppress(pyspiel.SpielError):  # The game can still be played until it reaches such a state.
            return find_symmetries(self.rules, self.reader(), board)
        return []

    def _observation(self, shape: Sequence[int], seats: int) -> Observation:
        added = seats + 1 if self._adds_seat else 0
        if len(shape) == 3:
            return Observation((shape[0] + added, *shape[1:]), kind="planes")
        return Observation((self.tensor_size + added,))

    @property
    def can_redeal(self) -> bool:
        """OpenSpiel does not list the games that can resample a state, so one is tried."""
        batch, only = LiveBatch(self, 1), np.zeros(1, np.int64)
        batch.reset(only, only.astype(np.uint64))
        try:
            with loading_quietly():
                batch.redeal(only, batch.seat[:1])
        except GameError:
            return False
        return True

    @property
    def can_parse(self) -> bool:
        return self.is_chess

    def own_spaces(self, seat: int) -> OwnSpaces:
        return _SpielSpaces(self, seat)

    def batch(self, size: int) -> "SpielBatch":
        return LiveBatch(self, size)

    def start(self, seed: int) -> Any:
        """Return the initial state, before any chance event."""
        if self._takes_seed:
            parameters = _seeded(self.rules.get_parameters(), seed % (1 << 31))
            return pyspiel.load_game(self.kind.short_name, parameters).new_initial_state()
        return self.rules.new_initial_state()

    def replay(self, tree: GameTree, node: int) -> Any:
        """Return the OpenSpiel state at a node of the game's tree."""
        state = self.start(0)
        for moves in tree.moves_to(node):
            apply_moves(state, moves)
        return state

    def tensor(self, state: Any, seat: int) -> list[float]:
        return state.information_state_tensor(seat) if self._recalls else state.observation_tensor(seat)

    def reader(self) -> Reader:
        """Return a function like `tensor` that gives an array. It is for one thread."""
        buffered = buffered_reader(self.rules) if self._reads_buffer else None
        return buffered or (lambda state, seat: np.array(self.tensor(state, seat), np.float32))

    def follows_pass(self, state: Any) -> bool:
        return self.pass_move is not None and state.history()[-1:] == [self.pass_move]

    def flagged_rows(self, seats: np.ndarray, is_acting: np.ndarray, follows_pass: np.ndarray) -> np.ndarray:
        """Return flat observations, in which the first `tensor_size` values are still to be filled.

        With several seats, the rest is a value or plane for each seat, and one for "I act". That is 2 after a
        pass, which Go's tensor does not show although a second pass would end the game.
        """
        space, count = self.spec.observations[OBSERVATION], len(self.spec.seats)
        rows = np.empty((len(seats), space.size), np.float32)
        if self._adds_seat:
            flags = np.column_stack([seats[:, None] == np.arange(count), is_acting * (1 + follows_pass)])
            cells = space.size // space.shape[0]
            rows[:, self.tensor_size :] = flags.astype(np.float32).repeat(cells, axis=1)
        return rows

    def knowledge(self, state: Any, seat: int) -> str | None:
        """Return OpenSpiel's text for what the seat knows."""
        if self.kind.provides_information_state_string and not self.spec.perfect_information:
            return state.information_state_string(seat)
        if self.kind.provides_observation_string:
            return state.observation_string(seat)
        return str(state) if self.spec.perfect_information else None


class _SpielSpaces(OwnSpaces):
    """An observation is OpenSpiel's flat tensor. Flags for the seat are added to it."""

    depends_on_seat = True

    def __init__(self, game: SpielGame, seat: int) -> None:
        super().__init__(game.spec, seat)
        self._game = game

    def observation(self, seen: Mapping[str, np.ndarray], mask: np.ndarray) -> Any:
        return seen[OBSERVATION].ravel()[: self._game.tensor_size]

    def _arrays(self, observation: Any) -> tuple[dict[str, np.ndarray], bool]:
        game = self._game
        if isinstance(observation, Mapping):
            return super()._arrays(observation)
        tensors, is_batch = as_rows(observation, (game.tensor_size,), "the observation")
        ones = np.ones(len(tensors), np.int64)
        rows = game.flagged_rows(self.seat * ones, ones, 0 * ones)
        rows[:, : game.tensor_size] = tensors
        return {OBSERVATION: rows.reshape(-1, *game.spec.observations[OBSERVATION].shape)}, is_batch


def _is_won_or_lost(rules: Any) -> bool:
    """Tell whether the game's utilities say only who won."""
    is_contest = rules.get_type().utility in (_Type.Utility.ZERO_SUM, _Type.Utility.CONSTANT_SUM)
    return is_contest and rules.max_utility() == 1 and rules.min_utility() >= -1


def unwrapped(rules: Any) -> Any:
    """Return the type of the game inside wrappers such as `misere`."""
    name, parameters = rules.get_type().short_name, rules.get_parameters()
    while isinstance(parameters := parameters.get("game"), dict):
        name = parameters["name"]
    return next((kind for kind in pyspiel.registered_games() if kind.short_name == name), rules.get_type())


def _seeded(parameters: dict[str, Any], seed: int) -> dict[str, Any]:
    inner = parameters.get("game")
    return parameters | ({"game": _seeded(inner, seed)} if isinstance(inner, dict) else {"rng_seed": seed})


def acting_seats(state: Any, seats: int) -> list[int]:
    player = state.current_player()
    if player == SIMULTANEOUS:
        return [seat for seat in range(seats) if state.legal_actions(seat)]
    return [player] if player >= 0 else []


def apply_moves(state: Any, moves: Sequence[int]) -> None:
    """Apply a move for each seat, which is negative if the seat does not act. A chance move is at index 0."""
    player = state.current_player()
    if player == SIMULTANEOUS:
        state.apply_actions([max(move, 0) for move in moves])
    else:
        state.apply_action(moves[max(player, 0)])


class SpielBatch(Batch):
    game: SpielGame

    @abstractmethod
    def state(self, slot: int) -> Any:
        """Return the slot's OpenSpiel state, which must not be changed."""

    @abstractmethod
    def place(self, slots: np.ndarray, tree: GameTree, nodes: np.ndarray) -> None:
        """Start games from these nodes of the game's tree."""

    def describe(self, slot: int, seat: int) -> Any:
        state = self.state(slot)
        known = self.game.knowledge(state, seat)
        return (
            None if known is None else {"seat": seat, "view": known, "moves": self._moves(slot, state, seat)}
        )

    def text(self, slot: int) -> str:
        return str(self.state(slot)).rstrip("\n")

    def labels(self, slot: int, seat: int) -> dict[str, str]:
        """Return the moves' usual names, with the number added to any that is ambiguous."""
        moves = self._moves(slot, self.state(slot), seat)
        if self.game.shortens_labels:
            moves = {name: short_label(meaning) for name, meaning in moves.items()}
        words = {name: " ".join(meaning.split()) or name for name, meaning in moves.items()}
        uses = Counter(words.values())
        return {
            name: label
            if uses[label] == 1 and (label == name or label not in words)
            else f"{label} (#{name})"
            for name, label in words.items()
        }

    def later_labels(self, slot: int, seat: int) -> Callable[[Iterable[str]], Mapping[str, str]]:
        if not self.game.is_chess:
            return super().later_labels(slot, seat)
        # A move's standard notation is slow to write, and no other move has the same.
        state = self.state(slot).clone()
        return lambda names: {name: state.action_to_string(seat, int(name)) for name in names}

    def move_written(self, slot: int, text: str) -> int | None:
        return from_notation(self.state(slot), text) if self.game.is_chess else None

    def _moves(self, slot: int, state: Any, seat: int) -> dict[str, str]:
        """Map legal moves to their strings. A name is a number, as meanings may depend on the state."""
        legal = state.legal_actions(seat) if self.active[slot, seat] else []
        return {str(move): state.action_to_string(seat, move) for move in legal}

    def picture(self, slot: int) -> None:
        return None

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        raise GameError(f"{self.game.label} has no scripted agent")

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        dice = self.states["rng"][parents] = derive(self.states["rng"][parents], 1)
        self.copy(slots, self, parents, derive(dice, slots - parents))
        self._move(slots, moves)

    def _move(self, slots: np.ndarray, moves: np.ndarray) -> None:
        self.step(slots, np.broadcast_to(moves[:, None, None], (len(slots), len(self.spec.seats), 1)))


class LiveBatch(SpielBatch):
    def __init__(self, game: SpielGame, size: int) -> None:
        fields = [*status_fields(game.spec), ("returns", np.float64, (len(game.spec.seats),))]
        super().__init__(game, np.zeros(size, np.dtype(fields, align=True)))
        self._objects: list[Any] = [None] * size
        self._rng_states, self._returns = self.states["rng"], self.states["returns"]
        self._blank = np.zeros(1, self.states.dtype).view(self._raw.dtype)
        self._follows_pass = np.zeros(size, np.bool_)
        self._read = game.reader()

    def state(self, slot: int) -> Any:
        return self._objects[slot]

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._adopt(slots, [self.game.start(seed) for seed in seeds.tolist()], seeds, 0)

    def place(self, slots: np.ndarray, tree: GameTree, nodes: np.ndarray) -> None:
        states = [self.game.replay(tree, node) for node in nodes.tolist()]
        self._adopt(slots, states, slots.astype(np.uint64), tree.steps[nodes])

    def _adopt(
        self, slots: np.ndarray, states: Sequence[Any], seeds: np.ndarray, steps: np.ndarray | int
    ) -> None:
        self._raw[slots] = self._blank
        self.seeds[slots] = self._rng_states[slots] = seeds
        self.steps[slots] = steps
        for slot, state in zip(slots.tolist(), states, strict=True):
            self._objects[slot], self._follows_pass[slot] = state, self.game.follows_pass(state)
        self._advance(slots, None)

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        if self.spec.simultaneous:
            self._advance(slots, (actions[:, :, 0] * self.active[slots]).astype(np.int64).tolist())
        elif len(slots) == 1 and self.game.pays_only_at_end:
            self._move_alone(slots.item(), actions)
        else:
            self._move(slots, actions[np.arange(len(slots)), self.seat[slots], 0].astype(np.int64))

    def _move_alone(self, slot: int, actions: np.ndarray) -> None:
        """In one game, as against an engine, NumPy's calls would cost several times as much as the move."""
        state, seat = self._objects[slot], self.seat.item(slot)
        try:
            state.apply_action(move := int(actions.item(0, seat, 0)))
            player = state.current_player()
        except Exception as error:
            self._fail(slot, error)
        self._follows_pass[slot] = move == self.game.pass_move
        self.steps[slot] = steps = self.steps.item(slot) + 1
        if player < 0 or steps >= self.spec.max_steps:
            self._advance(np.array([slot]), None, has_moved=True)
        else:
            self.active[slot, seat], self.active[slot, player], self.seat[slot] = False, True, player

    def _move(self, slots: np.ndarray, moves: np.ndarray) -> None:
        if self.spec.simultaneous:
            return super()._move(slots, moves)
        if self.game.pass_move is not None:
            self._follows_pass[slots] = moves == self.game.pass_move
        return self._advance(slots, moves.tolist())

    def play_out(self, slots: np.ndarray) -> None:
        if self.spec.simultaneous:
            return super().play_out(slots)
        slots, last_moves = slots[~self.over(slots)], []
        with prints_to_stderr:
            for slot in slots.tolist():
                try:
                    last_moves.append(self._play_at_random(slot))
                except Exception as error:
                    self._fail(slot, error)
        self._follows_pass[slots] = [move == self.game.pass_move for move in last_moves]
        return self._advance(slots, None, has_moved=True)

    def _play_at_random(self, slot: int) -> int:
        """Play until the game is over, and return the last move."""
        state, steps, limit = self._objects[slot], self.steps.item(slot), self.spec.max_steps
        draw = random.Random(self._rng_states.item(slot) + steps).random
        while True:
            legal = state.legal_actions()
            state.apply_action(move := legal[int(draw() * len(legal))])
            steps += 1
            if (player := state.current_player()) == CHANCE:
                player = self._play_chance(slot, state)
            if player == TERMINAL or steps >= limit:
                self.steps[slot] = steps
                return move

    def _advance(self, slots: np.ndarray, moves: list[Any] | None, has_moved: bool = False) -> None:
        """Apply any `moves`, a list for each slot where seats act at once. Then play chance, and settle."""
        if not len(slots):
            return
        seats, players, returns = len(self.spec.seats), [], []
        at_once, pays = self.spec.simultaneous, (has_moved or bool(moves)) and not self.game.pays_only_at_end
        with prints_to_stderr:
            for row, slot in enumerate(slots.tolist()):
                state = self._objects[slot]
                try:
                    if moves and at_once:
                        apply_moves(state, moves[row])
                    elif moves:
                        state.apply_action(moves[row])
                    player = state.current_player()
                    players.append(self._play_chance(slot, state) if player == CHANCE else player)
                    returns.append(state.returns() if pays or players[-1] == TERMINAL else [0.0] * seats)
                except Exception as error:
                    self._fail(slot, error)
        totals, player = np.array(returns), np.array(players)
        self.rewards[slots, :, 0] = totals - self._returns[slots]
        self._returns[slots] = totals
        self.steps[slots] += bool(moves)
        self.terminated[slots] = terminated = player == TERMINAL
        self.truncated[slots] = truncated = ~terminated & (self.steps[slots] >= self.spec.max_steps)
        self.seat[slots] = np.maximum(player, 0)
        self.active[slots] = player[:, None] == np.arange(seats)
        for slot in slots[player == SIMULTANEOUS].tolist():
            self.active[slot, acting_seats(self._objects[slot], seats)] = True
        if (over := terminated | truncated).any():
            self.active[slots[over]] = False
            self.outcome[slots[over]] = outcomes(totals[over], self.spec.team_of)

    def _play_chance(self, slot: int, state: Any) -> int:
        """Play chance moves, drawing as `kit.random_float` does, and return the next player."""
        dice = self._rng_states.item(slot)
        while (player := state.current_player()) == CHANCE:
            dice = bits = (dice + 0x9E3779B97F4A7C15) & _WORD
            bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _WORD
            bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _WORD
            left = ((bits ^ bits >> 31) >> 11) * 2.0**-53
            for move, chance in state.chance_outcomes():  # noqa: B007
                left -= chance
                if left < 0:
                    break
            state.apply_action(move)
        self._rng_states[slot] = dice
        return player

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        if not self.spec.copyable:
            raise GameError(f"{self.game.label}: its states cannot be copied")
        super().copy(slots, source, source_slots, dice)
        self._follows_pass[slots] = source._follows_pass[source_slots]
        pairs = list(zip(slots.tolist(), source_slots.tolist(), strict=True))
        clones = [
            (slot, source._objects[old].clone()) for slot, old in pairs if source is not self or slot != old
        ]
        for slot, clone in clones:
            self._objects[slot] = clone

    def redeal(self, slots: np.ndarray, seats: np.ndarray) -> None:
        for slot, seat, dice in zip(
            slots.tolist(), seats.tolist(), self._rng_states[slots].tolist(), strict=True
        ):
            try:
                self._objects[slot] = self._objects[slot].resample_from_infostate(
                    seat, random.Random(dice).random
                )
            except Exception as error:
                self._fail(slot, error)

    def parse(self, slot: int, board: str) -> None:
        try:
            with loading_quietly():
                state = self.game.rules.new_initial_state(checked_fen(board))
        except pyspiel.SpielError:
            raise ValueError("it is not a FEN") from None
        self._adopt(np.array([slot]), [state], self.seeds[[slot]], 0)

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        is_acting = self.active[slots, seats]
        # In a truncated game, flag the seat that would have acted.
        for row in self.truncated[slots].nonzero()[0].tolist():
            is_acting[row] = seats[row] in acting_seats(self._objects[slots[row]], len(self.spec.seats))
        rows, read = self.game.flagged_rows(seats, is_acting, self._follows_pass[slots]), self._read
        tensors = rows[:, : self.game.tensor_size]
        for row, (slot, seat) in enumerate(zip(slots.tolist(), seats.tolist(), strict=True)):
            try:
                tensors[row] = read(self._objects[slot], seat)
            except Exception as error:
                self._fail(slot, error)
        shape = self.spec.observations[OBSERVATION].shape
        return self._finite(slots, seats, {OBSERVATION: rows.reshape(len(slots), *shape)})

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        moves, counts = array("q"), []
        for slot, seat in zip(slots.tolist(), seats.tolist(), strict=True):
            try:
                legal = self._objects[slot].legal_actions(seat)
            except Exception as error:
                self._fail(slot, error)
            if not legal:
                raise self._no_legal_action(slot, seat)
            moves.fromlist(legal)
            counts.append(len(legal))
        return masks_of(moves, counts, self.spec.mask_width)

    def _fail(self, slot: int, error: Exception) -> NoReturn:
        raise self.fault(slot, " ".join(explain(error, ()).split())) from error
