"""Games written as plain functions on one state record. sparring compiles and batches them."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from threading import get_ident
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.errors import GameError, InputError, SparringWarning
from sparring.games import kit
from sparring.games.blame import explain_rejection, place_in
from sparring.games.controls import Controls, Pad, Spot
from sparring.games.drawing import Picture
from sparring.games.faults import FaultContext, failure, with_command, with_seed
from sparring.games.hangs import CALLS, CallTimeout, start_watching, take_limit
from sparring.games.interface import Batch, Game, status_fields
from sparring.games.options import module_defaults
from sparring.games.spec import OUTCOME_TERM, Spec

if TYPE_CHECKING:
    from sparring.games.compiler import Compiled

REQUIRED = ("spec", "fields", "reset", "legal", "step", "observe")
_COMPILED = ("reset", "legal", "step", "observe", "scripted", "redeal")
# These loops run rules that users know by other names.
_RULES = {
    "branch": "step",
    "baseline": "scripted",
    "play_out": "step` or `legal",
    "glance": "observe` or `legal",
}


class FunctionGame(Game):
    def __init__(
        self,
        name: str,
        module: ModuleType,
        options: Mapping[str, Any],
        sources: Sequence[Path],
        jit: bool = True,
    ) -> None:
        self.name, self.module, self.options, self.sources, self._jit = name, module, options, sources, jit
        self.rejection: str | None = None
        """Where and why Numba rejected the rules, if it did."""
        self.compilation: Compiled | None = None
        take_limit(self, module)
        self.arguments = module.Options(**options) if hasattr(module, "Options") else None
        if hasattr(module, "complete"):
            completed = module.complete(self.arguments)
            self.arguments, self.options = completed, {key: getattr(completed, key) for key in options}
        self.defaults = module_defaults(module, self.options)
        if hasattr(module, "prepare"):
            self.arguments = module.prepare(self.arguments)
        self.spec = module.spec(self.arguments)
        if not isinstance(self.spec, Spec):
            raise InputError("`spec` must return a Spec, such as sparring.turn_based(...)")
        self.state_dtype = _state_dtype(self.spec, module.fields(self.arguments))
        spaces = self.spec.observations
        self.observation_dtype = np.dtype(
            [
                ("only" if len(spaces) == 1 else name, space.dtype, space.shape)
                for name, space in spaces.items()
            ],
            align=True,
        )
        # In compiled code a record's array costs nothing, while a row of a 2-D array is reference-counted.
        self.mask_dtype = np.dtype([("only", np.uint8, (max(self.spec.mask_width, 1),))])
        self.action_dtype = np.dtype([("only", np.float32, (len(self.spec.seats), self.spec.action_width))])
        if self.spec.targets and not hasattr(module, "targets"):
            raise InputError("`spec` declares targets, so define `targets(state, seat, out, options)`")
        if taken := [name for name in self.spec.targets if hasattr(np.record, name)]:
            raise InputError(f"the target name '{taken[0]}' is taken; choose another")
        self.target_dtype = np.dtype(
            [(name, np.float32, shape) for name, shape in self.spec.target_shapes.items()]
        )

    def batch(self, size: int) -> "FunctionBatch":
        return FunctionBatch(self, size, self._loops)

    @property
    def compiled(self) -> bool:
        return hasattr(self._loops.step, "py_func")

    @property
    def has_baseline(self) -> bool:
        return hasattr(self.module, "scripted")

    @property
    def can_redeal(self) -> bool:
        return hasattr(self.module, "redeal")

    @property
    def can_parse(self) -> bool:
        return hasattr(self.module, "parse")

    @property
    def controls(self) -> Controls | None:
        steers = hasattr(self.module, "controls") and hasattr(self.module, "steer")
        return self.module.controls(self.arguments) if steers else None

    def interpreted(self) -> "FunctionGame":
        return FunctionGame(self.name, self.module, self.options, self.sources, jit=False)

    def rehearsals(self, *loops: str) -> list[Callable[[], object]]:
        """Give a call that compiles each of the named loops, leaving out those that the game lacks."""
        has = {"baseline": self.has_baseline, "targets": bool(self.spec.targets), "redeal": self.can_redeal}
        has |= dict.fromkeys(("branch", "play_out"), self.spec.plain_moves)

        def rehearse(loop: str) -> None:
            FunctionBatch(self, 0, self._unchecked.loops).rehearse(loop)

        return [partial(rehearse, loop) for loop in loops if self._jit and has.get(loop, True)]

    @cached_property
    def _unchecked(self) -> "Compiled":
        """The loops before Numba has seen them, so it may still reject the rules."""
        from sparring.games.compiler import compile_loops  # Numba is slow to import.

        layout = f"{self.state_dtype}{self.observation_dtype}{self.mask_dtype}{self.action_dtype}"
        return compile_loops(self._bindings(), f"{layout}{self.target_dtype}", self.sources)

    @cached_property
    def _loops(self) -> ModuleType:
        from sparring.games.compiler import plain_loops

        if self._jit:
            try:
                # Numba must accept or reject the rules now. A built-in game's other rules are known to pass.
                optional = ("baseline", "targets", "redeal") if self.sources else ()
                for rehearse in self.rehearsals("reset", "step", "observe", "legal", *optional):
                    rehearse()
                self.compilation = self._unchecked
                return self.compilation.loops
            except Exception as error:  # Numba's errors share no base class.
                if not self.sources:
                    raise
                self.rejection = explain_rejection(error, self.sources)
                message = f"Numba cannot compile {self.name}, so it runs far more slowly. {self.rejection}"
                warnings.warn(message, SparringWarning, stacklevel=1)
        return plain_loops(self._bindings())

    def _bindings(self) -> dict[str, Any]:
        spec = self.spec
        rules = ModuleType("rules")
        names = (*_COMPILED, "targets") if spec.targets else _COMPILED
        vars(rules).update({name: getattr(self.module, name) for name in names if hasattr(self.module, name)})
        return {
            "rules": rules,
            "kit": kit,
            "OPTIONS": self.arguments,
            "SEATS": len(spec.seats),
            "TEAM_OF": spec.team_of,
            "MAX_STEPS": spec.max_steps,
            "SIMULTANEOUS": spec.simultaneous,
            "PLAIN_MOVES": spec.plain_moves,
            "OUTCOME_TERM": list(spec.rewards).index(OUTCOME_TERM) if OUTCOME_TERM in spec.rewards else -1,
            "ONE_OBSERVATION": len(spec.observations) == 1,
            "REQUIRED_HEADS": _required_heads(spec),
            "TRACED": bool(self.sources),
        }


class FunctionBatch(Batch):
    game: FunctionGame

    def __init__(self, game: FunctionGame, size: int, loops: ModuleType) -> None:
        self._traced = bool(game.sources)
        self._with_spares = np.zeros(size + 2 * self._traced, game.state_dtype)
        super().__init__(game, self._with_spares[:size])
        if self._traced:
            start_watching()
        self._loops = loops
        self._compiled = hasattr(loops.step, "py_func")
        self._states = self._records(self._with_spares)
        self._blank = self._records(np.zeros(1, game.state_dtype))
        self._blank_observation = self._records(np.zeros(1, game.observation_dtype))
        observation_bytes = game.observation_dtype.itemsize
        self._no_bits = np.zeros(0, [("only", np.uint32, (max(observation_bytes // 4, 1),))])
        only_floats = all(space.dtype == "float32" for space in game.spec.observations.values())
        self._checks_finite = self._compiled and only_floats
        self._glance: tuple[tuple[np.ndarray, ...], Any, dict[str, np.ndarray]] | None = None

    @cached_property
    def _fields(self) -> "_Fields":
        return _Fields.of(self.states)

    def rehearse(self, loop: str) -> None:
        """Run a loop on no rows, which compiles it."""
        game, none = self.game, np.zeros(0, np.int64)
        seen = np.zeros(0, game.observation_dtype), self._blank_observation, self._no_bits
        arguments = {
            "reset": (none.astype(np.uint64), self._blank),
            "step": (np.zeros(0, game.action_dtype),),
            "branch": (none, none),
            "play_out": (np.zeros(1, game.mask_dtype),),
            "redeal": (none,),
            "observe": (none, *seen),
            "legal": (none, np.zeros(0, game.mask_dtype)),
            "baseline": (np.zeros((0, self.spec.action_width), np.float32),),
            "targets": (none, np.zeros(0, game.target_dtype)),
        }
        getattr(self._loops, loop)(self._states, none, *arguments[loop])

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._advance(self._loops.reset, slots, np.ascontiguousarray(seeds, np.uint64), self._blank)

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        rows = np.ascontiguousarray(actions, np.float32).ravel().view(self.game.action_dtype)
        self._advance(self._loops.step, slots, self._records(rows))

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        self._advance(self._loops.branch, slots, _indices(parents), _indices(moves))

    def play_out(self, slots: np.ndarray) -> None:
        self._advance(self._loops.play_out, slots, self._records(np.zeros(1, self.game.mask_dtype)))

    def redeal(self, slots: np.ndarray, seats: np.ndarray) -> None:
        self._call(self._loops.redeal, self._states, _indices(slots), _indices(seats))

    def parse(self, slot: int, board: str) -> None:
        state = self.states.view(np.recarray)[slot]
        try:
            with np.errstate(over="ignore"):  # Hashes wrap around on purpose.
                self.game.module.parse(state, board, self.game.arguments)
        except (ValueError, InputError):
            raise
        except Exception as error:
            raise failure(self.game, error, place_in(error, self.game.sources), "parse") from error
        self.active[slot] = (np.arange(len(self.spec.seats)) == self.seat[slot]) & ~self.over(slot)

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        # The loops clear their outputs, because `np.zeros` releases the GIL and must then wait for it.
        out = np.empty(len(slots), self.game.observation_dtype)
        finite = self._call(
            self._loops.observe,
            self._states,
            _indices(slots),
            _indices(seats),
            self._records(out),
            self._blank_observation,
            out.view(self._no_bits.dtype) if self._checks_finite else self._no_bits,
        )
        fields = zip(self.spec.observations, out.dtype.names or (), strict=True)
        seen = {name: out[field] for name, field in fields}
        return seen if finite else self._finite(slots, seats, seen)

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        out = np.empty(len(slots), self.game.mask_dtype)
        row = self._call(
            self._loops.legal, self._states, _indices(slots), _indices(seats), self._records(out)
        )
        if row >= 0:
            raise self._no_legal_action(slots[row], seats[row])
        return out["only"][:, : self.spec.mask_width].view(np.bool_)

    def targets(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        rows = np.zeros((len(slots), self.spec.target_width), np.float32)
        if rows.size:
            out = self._records(rows.ravel().view(self.game.target_dtype))
            self._call(self._loops.targets, self._states, _indices(slots), _indices(seats), out)
        return self._in_range(slots, seats, rows)

    def glance(self, slot: int, seat: int, observes: bool) -> tuple[list[bool], dict[str, Any]]:
        if self._glance is None:
            seen, mask = np.zeros(1, self.game.observation_dtype), np.zeros(1, self.game.mask_dtype)
            arrays = zip(
                self.spec.observations, (seen[field][0] for field in seen.dtype.names or ()), strict=True
            )
            flags: Any = mask["only"][0, : self.spec.mask_width].view(np.bool_)
            self._glance = (
                (self._records(seen), self._blank_observation, self._records(mask)),
                flags,
                dict(arrays),
            )
        buffers, flags, seen_by_name = self._glance
        if not self._call(self._loops.glance, self._states, slot, seat, observes, *buffers):
            raise self._no_legal_action(slot, seat)
        return flags.tolist(), {
            name: array.tolist() for name, array in seen_by_name.items()
        } if observes else {}

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        scratch = FunctionBatch(self.game, len(slots), self._loops)
        scratch.copy(np.arange(len(slots)), self, slots, seeds)
        actions = np.zeros((len(slots), self.spec.action_width), np.float32)
        scratch._call(self._loops.baseline, scratch._states, _indices(seats), actions)
        return actions

    def describe(self, slot: int, seat: int) -> Any:
        return self._show("describe", slot, seat)

    def text(self, slot: int) -> str:
        if (text := self._show("text", slot)) is not None:
            return str(text)
        game_fields = (self.states.dtype.names or ())[len(status_fields(self.spec)) :]
        return "\n".join(f"{name}: {self.states[name][slot]}" for name in game_fields)

    def picture(self, slot: int) -> Picture | None:
        return self._show("picture", slot)

    def spots(self, slot: int, seat: int) -> Sequence[Spot]:
        return self._show("spots", slot, seat) or ()

    def steer(self, slot: int, seat: int, pad: Pad) -> Sequence[float]:
        return self._show("steer", slot, seat, pad)

    def _show(self, name: str, slot: int, *arguments: object) -> Any:
        function = getattr(self.game.module, name, None)
        if function is None:
            return None
        self._fields._slot = slot
        try:
            if not self._traced:
                return function(self._fields, *arguments, self.game.arguments)
            return self._watched(function, (self._fields, *arguments, self.game.arguments), compiled=False)
        except (Exception, CallTimeout) as error:
            problem = failure(self.game, error, place_in(error, self.game.sources), name)
            raise self._reported(problem, self.states[slot]) from error

    def _records(self, array: np.ndarray) -> np.ndarray:
        """Return an array whose records have their fields as attributes. Compiled code needs no view."""
        return array if self._compiled else array.view(np.recarray)

    def _advance(self, loop: Callable[..., int], slots: np.ndarray, *arguments: np.ndarray) -> None:
        row = self._call(loop, self._states, _indices(slots), *arguments)
        if row < 0:
            return
        slot = slots[row]
        if self.active[slot].any():
            self.legal(slots[row : row + 1], self.active[slot].argmax(keepdims=True))
        problem = "an outcome or a reward is NaN or infinite"
        if np.isfinite(self.outcome[slot]).all() and np.isfinite(self.rewards[slot]).all():
            problem = f"the game is not over, but no seat is active (`seat` is {self.seat[slot]})"
        if not self._traced:
            raise self.fault(slot, problem)
        raise self._in_loop(GameError(f"{self.game.label}: {problem}"), loop, (slots, *arguments))

    def _call(self, loop: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._watched(loop, arguments, self._compiled) if self._traced else loop(*arguments)
        except (Exception, CallTimeout) as error:
            game = self.game
            place = game.compilation.place_of_failure() if game.compilation else place_in(error, game.sources)
            problem = failure(game, error, place, _RULES.get(loop.__name__, loop.__name__))
            raise (self._in_loop(problem, loop, arguments[1:]) if self._traced else problem) from error

    def _watched(self, function: Callable[..., Any], arguments: tuple[Any, ...], compiled: bool) -> Any:
        thread = get_ident()
        try:
            CALLS[thread] = self, compiled
            return function(*arguments)
        finally:
            CALLS.pop(thread, None)

    def progress(self) -> object:
        return self._with_spares["steps"].tobytes()

    def fault(self, slot: int, problem: str) -> GameError:
        return self._reported(GameError(f"{self.game.label}: {problem}"), self.states[slot])

    def restore(self, context: FaultContext) -> None:
        """Put the position of a recorded fault in slot 0."""
        raw = bytes.fromhex(context.state)
        if len(raw) != self._raw.itemsize:
            raise InputError(
                f"the fault was recorded with other fields or options than {self.game.label} has"
            )
        self._raw[:1] = np.frombuffer(raw, self._raw.dtype)

    def _in_loop(self, error: GameError, loop: Callable[..., Any], arguments: tuple[Any, ...]) -> GameError:
        """Report the row at which a traced loop stopped. `arguments` are the loop's, after its states."""
        row, before = self._with_spares["steps"][self._loops.ROW], self._with_spares[self._loops.BEFORE]
        match loop.__name__:
            case "reset":
                return self._reported(error, self.states[arguments[0][row]], call="reset")
            case "step":
                action = np.nan_to_num(arguments[1]["only"][row]).ravel().tolist()
                return self._reported(error, before, call="step", action=action)
            case "branch":
                action = [float(arguments[2][row])] * len(self.spec.seats)
                return self._reported(error, before, call="step", action=action)
            case "play_out":
                return self._reported(error, before, call="play_out")
            case "baseline":
                return self._reported(
                    error, before, call="baseline", seat=int(arguments[0][row]), dice=int(before["rng"])
                )
            case "glance":
                return self._reported(error, self.states[arguments[0]], seat=int(arguments[1]))
        return self._reported(error, self.states[arguments[0][row]], seat=int(arguments[1][row]))

    def _reported(self, error: GameError, state: np.void, **details: Any) -> GameError:
        context = FaultContext(
            seed=int(state["seed"]), steps=int(state["steps"]), state=state.tobytes().hex(), **details
        )
        error = with_seed(error, context.seed, context.steps)
        return with_command(error, self.game, context) if self._traced else error


class _Fields:
    """One state's fields as attributes, much faster than `numpy.record`. `_slot` selects the state."""

    _slot = 0

    @classmethod
    def of(cls, states: np.ndarray) -> "_Fields":
        def field(column: np.ndarray) -> property:
            return property(lambda fields: column[fields._slot])

        return type("State", (cls,), {name: field(states[name]) for name in states.dtype.names or ()})()

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


def _indices(values: np.ndarray) -> np.ndarray:
    """Convert indices to one array type, so that each loop compiles only once."""
    return np.ascontiguousarray(values, np.int64)


def _state_dtype(spec: Spec, game_fields: Sequence[tuple[Any, ...]]) -> np.dtype:
    status = status_fields(spec)
    for name, *_ in game_fields:
        if name in (field[0] for field in status) or hasattr(np.record, name):
            raise InputError(f"the state's field name '{name}' is taken; choose another")
    dtype = np.dtype([*status, *game_fields], align=True)
    for name, *_ in game_fields:
        if dtype[name].shape and dtype[name].base == np.bool_:
            raise InputError(
                f"Numba has no arrays of bools in a record: make '{name}' np.uint8, and test it with == 0"
            )
    if dtype.hasobject:
        raise InputError("a state's fields hold numbers, not Python objects")
    return dtype


def _required_heads(spec: Spec) -> np.ndarray:
    """Return `[seats, heads, 2]`: the mask spans in which an active seat must always have a choice."""
    spans = np.zeros((len(spec.seats), max(len(role.heads) for role in spec.roles.values()), 2), np.int64)
    for seat in range(len(spec.seats)):
        role = spec.role_of(seat)
        for index, (name, span) in enumerate(role.mask_columns.items()):
            if role.heads[name].when is None:
                spans[seat, index] = span.start, span.stop
    return spans
