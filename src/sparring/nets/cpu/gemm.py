"""Matrix products in fp32 and int16, for compiled code, with bias and activation applied in registers.

Arguments are addresses and strides in bytes. Nothing is checked: callers pad their rows to `TILE_ROWS`, and
their columns to `LANES`, or to `STRIP_COLUMNS` for a sparse product.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sparring.games.jit import cpu_features, njit

# An epilogue says what is done with a product's sums before they are stored. ADDED adds them to the target.
# GATED keeps them where the target is above 0, which is the backward pass of a ReLU.
LINEAR, RELU, SQUARED_RELU, ADDED, GATED = range(5)

HAS_AVX512 = "+avx512bw" in cpu_features()
HAS_INT16_PAIRS = "+avx2" in cpu_features()
"""Whether products in int16 are quicker than `multiply`."""
# A tile's sums fill 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
LANES, TILE_ROWS, TILE_VECTORS, STRIP_VECTORS = (16, 6, 4, 8) if HAS_AVX512 else (16, 6, 1, 4)
# Lower tiles finish a matrix of any even height exactly.
LOW_TILE_ROWS = 4
STRIP_COLUMNS = STRIP_VECTORS * LANES
VECTOR_BYTES = 4 * LANES
# This many features are compared with their background at once.
SCANNED = 64
# No entry of a vector with this norm overflows an int16, and no dot product of two overflows an int32.
QUANTISED_NORM = 32_000
# Adding this leaves the nearest whole number in a float's lowest bits.
ROUNDER = np.float32(3 << 22)
# This keeps a row of zeros from being divided by 0.
_LEAST_SQUARE = 1e-30

_FLOAT, _INDEX = ir.FloatType(), cgutils.intp_t
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ZEROS = _VECTOR([0] * LANES)
_WORDS, _SHORTS = (ir.VectorType(ir.IntType(bits), LANES) for bits in (32, 16))


@njit(cache=True, nogil=True)
def aligned(size: int) -> np.ndarray:
    """Return an uninitialised array of floats that begins on a cache line."""
    spare = np.empty(size + LANES, np.float32)
    start = -np.intp(spare.ctypes.data) % VECTOR_BYTES // 4
    return spare[start : start + size]


@njit(cache=True, nogil=True, _nrt=False)
def copy_floats(source: np.ndarray, target: np.ndarray, size: int) -> None:
    """Numba's own assignment to a slice is slow to compile, and slow to run."""
    for place in range(size):
        target[place] = source[place]


class Background(dict[np.dtype, np.ndarray]):
    """The features' background values, padded for scanning, and converted to each dtype that is asked for."""

    def __init__(self, size: int, values: Any = None) -> None:
        self._padded = np.zeros(size + SCANNED, np.float32)
        self._padded[:size] = 0 if values is None else values

    def __missing__(self, dtype: np.dtype) -> np.ndarray:
        return self.setdefault(dtype, self._padded.astype(dtype))


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@njit(cache=True, nogil=True)
def multiply(
    left: tuple[int, int, int],
    right: tuple[int, int, int],
    bias: int,
    target: tuple[int, int],
    sizes: tuple[int, int, int],
    epilogue: int,
) -> None:
    """Compute `target = epilogue(left @ right + bias)`. `sizes` is (rows, columns, terms in each sum).

    `left` holds an address, the stride from row to row, and the stride from term to term.
    `right` holds an address, the stride from term to term, and that from one vector of columns to the next.
    `bias` is the address of a row that is laid out as a row of `right` is.
    `target` holds an address and the stride from row to row.
    """
    _fp32_product(left, right, bias, target, sizes, epilogue)


@njit(cache=True, nogil=True)
def multiply_int16(
    left: tuple[int, int, int],
    right: tuple[int, int, int],
    bias: int,
    target: tuple[int, int],
    sizes: tuple[int, int, int],
) -> None:
    """Do as `multiply` does with no epilogue, where a term is a pair of int16. The int32 sums wrap round."""
    _int16_product(left, right, bias, target, sizes, LINEAR)


@njit(cache=True, nogil=True)
def multiply_quantised(
    left: tuple[int, int, int],
    right: tuple[int, int, int],
    bias: int,
    target: tuple[int, int],
    sizes: tuple[int, int, int],
    epilogue: int,
) -> None:
    """Do as `multiply` does, where a term is a pair of int16.

    Each row of `left` and each column of `right` ends with one more term: the float that its 1 stands for.
    """
    _quantised_product(left, right, bias, target, sizes, epilogue)


@njit(cache=True, nogil=True)
def multiply_sparse(
    left: tuple[int, int],
    starts: np.ndarray,
    ends: np.ndarray,
    right: tuple[int, int, int],
    bias: int,
    target: tuple[int, int],
    columns: int,
    epilogue: int,
) -> None:
    """Do as `multiply` does, for a sparse `left`: the address of its values, and that of their int32 indices.

    Each row's entries lie between its places in `starts` and `ends`.
    """
    # All the rows use one strip of `right` before the next, so that it stays in the L1 cache.
    for vector in range(0, -(-columns // LANES), STRIP_VECTORS):
        shift, place = vector * right[2], target[0] + vector * VECTOR_BYTES
        strip = right[0] + shift, right[1], right[2]
        for row in range(len(ends)):
            entries = left[0] + 4 * starts[row], left[1] + 4 * starts[row], ends[row] - starts[row]
            _strip(entries, strip, bias + shift, place + row * target[1], epilogue)


def splat(builder: Any, value: Any, lanes: int = LANES) -> Any:
    """Write LLVM for a vector that holds the value in every lane."""
    empty = ir.VectorType(value.type, lanes)(None)
    first_lanes = ir.VectorType(ir.IntType(32), lanes)(None)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INDEX(0)), empty, first_lanes)


def multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    kind, name = ir.FunctionType(total.type, [total.type] * 3), f"llvm.fmuladd.v{total.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [left, right, total])


def _multiply_add_pairs(builder: Any, left: Any, right: Any, total: Any) -> Any:
    """Multiply the two int16 in each lane, and add both products to the lane's int32 total."""
    if not HAS_INT16_PAIRS:  # Nothing chooses int16 on such a CPU, but its callers must still compile.
        shift = _WORDS([16] * LANES)
        highs = [builder.ashr(side, shift) for side in (left, right)]
        lows = [builder.ashr(builder.shl(side, shift), shift) for side in (left, right)]
        return builder.add(total, builder.add(builder.mul(*highs), builder.mul(*lows)))
    lanes, name = (16, "llvm.x86.avx512.pmaddw.d.512") if HAS_AVX512 else (8, "llvm.x86.avx2.pmadd.wd")
    pairs, words = ir.VectorType(ir.IntType(16), 2 * lanes), ir.VectorType(ir.IntType(32), lanes)
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(words, [pairs] * 2), name)
    parts = []
    for first in range(0, LANES, lanes):
        chosen = words(list(range(first, first + lanes)))
        sides = [builder.bitcast(builder.shuffle_vector(side, side, chosen), pairs) for side in (left, right)]
        parts.append(builder.call(function, sides))
    products = builder.shuffle_vector(parts[0], parts[-1], _WORDS(list(range(LANES))))
    return builder.add(total, products)


class _Accumulators:
    """Writes LLVM for a grid of running sums, since Numba will not keep those in registers."""

    def __init__(
        self, builder: Any, rows: int, vectors: int, right: Sequence[Any], bias: Any, kind: Any = _VECTOR
    ) -> None:
        self._builder, self._vectors, self._kind = builder, range(vectors), kind
        self._right, self._term_stride, self._vector_stride = right
        first = [kind(None)] * vectors if bias is None else self._line(bias)
        self._totals = [[cgutils.alloca_once_value(builder, start) for start in first] for _ in range(rows)]

    def add(self, term: Any, places: list[Any]) -> None:
        """Add to each row of sums the value at its place times the right matrix's row for `term`."""
        builder, add = self._builder, multiply_add if self._kind == _VECTOR else _multiply_add_pairs
        line = self._line(offset(builder, self._right, term, self._term_stride))
        for totals, place in zip(self._totals, places, strict=True):
            value = splat(builder, builder.load(pointer(builder, place, self._kind.element)))
            for total, weights in zip(totals, line, strict=True):
                builder.store(add(builder, value, weights, builder.load(total)), total)

    def dequantise(self, term: Any, places: list[Any], bias: Any) -> None:
        """Turn integer sums into floats, by the scales at `places` and in the right matrix's row `term`."""
        builder, self._kind = self._builder, _VECTOR
        line, biases = self._line(offset(builder, self._right, term, self._term_stride)), self._line(bias)
        for totals, place in zip(self._totals, places, strict=True):
            scale = splat(builder, builder.load(pointer(builder, place, _FLOAT)))
            for vector, total in enumerate(totals):
                scaled = builder.fmul(builder.sitofp(builder.load(total), _VECTOR), scale)
                result = multiply_add(builder, scaled, line[vector], biases[vector])
                totals[vector] = cgutils.alloca_once_value(builder, result)

    def end(self, epilogue: Any, rows: list[Any]) -> None:
        builder = self._builder
        for kind in (LINEAR, RELU, SQUARED_RELU, ADDED, GATED) if self._kind == _VECTOR else (LINEAR,):
            with builder.if_then(builder.icmp_signed("==", epilogue, _INDEX(kind))):
                for totals, row in zip(self._totals, rows, strict=True):
                    for vector, total in enumerate(totals):
                        place = pointer(builder, builder.add(row, _INDEX(vector * VECTOR_BYTES)), self._kind)
                        builder.store(self._apply_epilogue(kind, builder.load(total), place), place, align=4)

    def _apply_epilogue(self, kind: int, result: Any, place: Any) -> Any:
        builder = self._builder
        if kind in (RELU, SQUARED_RELU):  # This comparison lets a NaN through, so that it is noticed.
            result = builder.select(builder.fcmp_ordered("<", result, _ZEROS), _ZEROS, result)
        if kind == GATED:
            return builder.select(
                builder.fcmp_ordered(">", builder.load(place, align=4), _ZEROS), result, _ZEROS
            )
        if kind == ADDED:
            return builder.fadd(result, builder.load(place, align=4))
        return builder.fmul(result, result) if kind == SQUARED_RELU else result

    def _line(self, address: Any) -> list[Any]:
        builder = self._builder
        places = (offset(builder, address, _INDEX(vector), self._vector_stride) for vector in self._vectors)
        return [builder.load(pointer(builder, place, self._kind), align=4) for place in places]


def offset(builder: Any, address: Any, index: Any, stride: Any) -> Any:
    return builder.add(address, builder.mul(index, stride))


def pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, kind.as_pointer())


_NUMBER = types.intp
_PAIR, _TRIPLE = types.UniTuple(_NUMBER, 2), types.UniTuple(_NUMBER, 3)
_TILE_WIDTHS = [vectors for vectors in (4, 2, 1) if vectors <= TILE_VECTORS]


def _product_of(kind: Any, quantised: bool = False) -> Any:
    """Make the loops of a product, over tiles of sums that are vectors of that kind."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, bias, target, sizes, epilogue = arguments
        (source, row_stride, term_stride), right, (place, target_stride), (rows, columns, terms) = (
            cgutils.unpack_tuple(builder, part) for part in (left, right, target, sizes)
        )

        def tile(row: Any, vector: Any, height: int, width: int) -> None:
            panel, start = (offset(builder, first, vector, right[2]) for first in (right[0], bias))
            sums = _Accumulators(
                builder, height, width, [panel, *right[1:]], None if quantised else start, kind
            )
            tile_rows = [builder.add(row, _INDEX(below)) for below in range(height)]

            def places(term: Any) -> list[Any]:
                top = offset(builder, source, term, term_stride)
                return [offset(builder, top, each, row_stride) for each in tile_rows]

            with cgutils.for_range(builder, terms) as loop:
                sums.add(loop.index, places(loop.index))
            if quantised:
                sums.dequantise(terms, places(terms), start)
            corner = offset(builder, place, vector, _INDEX(VECTOR_BYTES))
            sums.end(epilogue, [offset(builder, corner, each, target_stride) for each in tile_rows])

        # Two low tiles take the last seven or eight rows, and one takes a last three or four.
        spare = builder.urem(builder.add(rows, _INDEX(TILE_ROWS - 1)), _INDEX(TILE_ROWS))
        low_tiles = builder.sub(_INDEX(2), builder.udiv(spare, _INDEX(2)))
        high_rows = builder.sub(rows, builder.mul(low_tiles, _INDEX(LOW_TILE_ROWS)))
        low_start = _rounded_up(builder, high_rows, TILE_ROWS)
        vectors, first = builder.udiv(_rounded_up(builder, columns, LANES), _INDEX(LANES)), _INDEX(0)
        for width in _TILE_WIDTHS:
            last = builder.and_(vectors, _INDEX(-width))
            with cgutils.for_range_slice(builder, first, last, _INDEX(width)) as (vector, _):
                for start, end, height in (_INDEX(0), low_start, TILE_ROWS), (low_start, rows, LOW_TILE_ROWS):
                    with cgutils.for_range_slice(builder, start, end, _INDEX(height)) as (row, _):
                        tile(row, vector, height, width)
            first = last

    def product(_: Any, left: Any, right: Any, bias: Any, target: Any, sizes: Any, epilogue: Any) -> Any:
        return types.void(_TRIPLE, _TRIPLE, _NUMBER, _PAIR, _TRIPLE, _NUMBER), generate

    return intrinsic(product)


def _rounded_up(builder: Any, count: Any, multiple: int) -> Any:
    """A count just below 0 gives 0."""
    above = builder.add(count, _INDEX(multiple - 1))
    return builder.mul(builder.sdiv(above, _INDEX(multiple)), _INDEX(multiple))


_fp32_product, _int16_product = _product_of(_VECTOR), _product_of(_WORDS)
_quantised_product = _product_of(_WORDS, quantised=True)


@intrinsic
def quantise_rows(_: Any, source: Any, target: Any, sizes: Any) -> Any:
    """Round rows of floats to a `left` for `multiply_quantised`, each with the norm `QUANTISED_NORM`.

    `source` and `target` hold an address and the stride from row to row. `sizes` is (rows, pairs). A NaN or
    an infinity in a row reaches the product through the row's scale.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target, (rows, pairs) = (cgutils.unpack_tuple(builder, part) for part in arguments)
        vectors = builder.udiv(_rounded_up(builder, pairs, LANES // 2), _INDEX(LANES // 2))

        def place(matrix: Any, row: Any, index: Any, kind: Any) -> Any:
            return builder.gep(
                pointer(builder, offset(builder, matrix[0], row.index, matrix[1]), kind), [index]
            )

        # Each step has its own loop, so that the rows' square roots and divisions overlap.
        with cgutils.for_range(builder, rows) as row:
            squares = cgutils.alloca_once_value(builder, _VECTOR([_LEAST_SQUARE] * LANES))
            with cgutils.for_range(builder, vectors) as loop:
                values = builder.load(place(source, row, loop.index, _VECTOR), align=4)
                builder.store(multiply_add(builder, values, values, builder.load(squares)), squares)
            total = builder.load(squares)
            for distance in (8, 4, 2, 1):
                partners = _WORDS([lane ^ distance for lane in range(LANES)])
                total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
            builder.store(builder.extract_element(total, _INDEX(0)), place(target, row, pairs, _FLOAT))
        with cgutils.for_range(builder, rows) as row:
            scale = place(target, row, pairs, _FLOAT)
            norm = builder.call(
                builder.module.declare_intrinsic("llvm.sqrt", [_FLOAT]), [builder.load(scale)]
            )
            builder.store(builder.fmul(norm, _FLOAT(1 / QUANTISED_NORM)), scale)
        with cgutils.for_range(builder, rows) as row:
            scale = builder.load(place(target, row, pairs, _FLOAT))
            factor, rounder = (
                splat(builder, builder.fdiv(_FLOAT(1), scale)),
                _VECTOR([float(ROUNDER)] * LANES),
            )
            with cgutils.for_range(builder, vectors) as loop:
                values = builder.load(place(source, row, loop.index, _VECTOR), align=4)
                whole = builder.bitcast(multiply_add(builder, values, factor, rounder), _WORDS)
                builder.store(builder.trunc(whole, _SHORTS), place(target, row, loop.index, _SHORTS), align=2)
            builder.store(scale, place(target, row, pairs, _FLOAT))  # The last vector may have covered it.

    return types.void(_PAIR, _PAIR, _PAIR), generate


@intrinsic
def quantise_columns(_: Any, source: Any, target: Any, sizes: Any) -> Any:
    """Do as `quantise_rows` does, for columns. `sizes` is (rows, columns).

    Each row of `target` holds the pairs from two rows of `source`, and one more row holds the scales.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target, (rows, columns) = (cgutils.unpack_tuple(builder, part) for part in arguments)
        pairs, last = builder.lshr(builder.add(rows, _INDEX(1)), _INDEX(1)), builder.sub(rows, _INDEX(1))
        root = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{LANES}f32"
        )

        def place(matrix: Any, row: Any, kind: Any = _VECTOR) -> Any:
            return pointer(
                builder, offset(builder, offset(builder, matrix[0], column, _INDEX(4)), row, matrix[1]), kind
            )

        def pair_of(loop: Any) -> list[Any]:
            """An odd last row is paired with zeros."""
            first = builder.shl(loop.index, _INDEX(1))
            has_second = builder.icmp_signed("<", first, last)
            second = builder.add(first, builder.zext(has_second, _INDEX))
            low, high = (builder.load(place(source, row), align=4) for row in (first, second))
            return [low, builder.select(has_second, high, _ZEROS)]

        with cgutils.for_range_slice(builder, _INDEX(0), columns, _INDEX(LANES)) as (column, _):
            squares = [cgutils.alloca_once_value(builder, _VECTOR([_LEAST_SQUARE] * LANES)) for _ in range(2)]
            with cgutils.for_range(builder, pairs) as loop:
                for values, total in zip(pair_of(loop), squares, strict=True):
                    builder.store(multiply_add(builder, values, values, builder.load(total)), total)
            norm = builder.call(root, [builder.fadd(*map(builder.load, squares))])
            scale = builder.fmul(norm, _VECTOR([1 / QUANTISED_NORM] * LANES))
            factor, rounder = builder.fdiv(_VECTOR([1] * LANES), scale), _VECTOR([float(ROUNDER)] * LANES)
            with cgutils.for_range(builder, pairs) as loop:
                low, high = (
                    builder.bitcast(multiply_add(builder, values, factor, rounder), _WORDS)
                    for values in pair_of(loop)
                )
                halves = builder.and_(low, _WORDS([0xFFFF] * LANES)), builder.shl(high, _WORDS([16] * LANES))
                builder.store(builder.or_(*halves), place(target, loop.index, _WORDS), align=4)
            builder.store(scale, place(target, pairs), align=4)

    return types.void(_PAIR, _PAIR, _PAIR), generate


@intrinsic
def _strip(_: Any, left: Any, right: Any, bias: Any, target: Any, epilogue: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, bias, target, epilogue = arguments
        values, indices, count = cgutils.unpack_tuple(builder, left)
        sums = _Accumulators(builder, 1, STRIP_VECTORS, cgutils.unpack_tuple(builder, right), bias)
        with cgutils.for_range(builder, count) as loop:
            index, value = (offset(builder, start, loop.index, _INDEX(4)) for start in (indices, values))
            sums.add(builder.zext(builder.load(pointer(builder, index, _WORDS.element)), _INDEX), [value])
        sums.end(epilogue, [target])

    return types.void(_TRIPLE, _TRIPLE, _NUMBER, _NUMBER, _NUMBER), generate


@intrinsic
def _present_bits(_: Any, array: Any, start: Any, other: Any, other_start: Any) -> Any:
    """Compare `SCANNED` entries of two flat arrays of one dtype, and return a bit for each that differs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(array.dtype), SCANNED)
        entries = []
        for array_type, value, at in ((array, *arguments[:2]), (other, *arguments[2:])):
            place = builder.gep(context.make_array(array_type)(context, builder, value).data, [at])
            entries.append(builder.load(builder.bitcast(place, kind.as_pointer()), align=1))
        compare = builder.fcmp_unordered if isinstance(array.dtype, types.Float) else builder.icmp_unsigned
        return builder.bitcast(compare("!=", *entries), ir.IntType(SCANNED))

    return types.uint64(array, _NUMBER, other, _NUMBER), generate


@intrinsic
def _lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.uint64(types.uint64), generate


@njit(cache=True, nogil=True, inline="always")
def list_present(
    flat: np.ndarray, start: int, background: np.ndarray, indices: np.ndarray, values: np.ndarray, at: int
) -> int:
    """List the features of the row at `flat[start]` that differ from a `Background`.

    Their indices and differences are written from position `at` on. Return the position after the last.
    """
    end, size = np.uint64(at), len(background) - SCANNED
    for first in range(0, size, SCANNED):
        count, bits = min(SCANNED, size - first), np.uint64(0)
        if start + first + SCANNED <= len(flat):
            bits = _present_bits(flat, start + first, background, first)
            bits &= ~np.uint64(0) >> np.uint64(SCANNED - count)
        else:
            for place in range(count):
                bits |= np.uint64(flat[start + first + place] != background[first + place]) << np.uint64(
                    place
                )
        while bits:
            column = np.uint64(first) + _lowest_bit(bits)
            indices[end] = column
            values[end] = np.float32(flat[np.uint64(start) + column]) - np.float32(background[column])
            bits, end = bits & (bits - np.uint64(1)), end + np.uint64(1)
    return int(np.intp(end))


@njit(cache=True, nogil=True, inline="always")
def address(array: np.ndarray) -> int:
    return int(np.intp(array.ctypes.data))
