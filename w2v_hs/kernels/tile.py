"""The SGD step, written once: a tile of input rows against a path of node rows.

Each pair of an input h and a node v is a logistic regression with logit z = v . h. Its margin m is z
where the path goes left and -z where it goes right, and its loss is -log sigmoid(m). Since
d/dm log sigmoid(m) = sigmoid(-m),

    error = ±sigmoid(-m) * rate        v += pace(v) * error * h        h += pace(h) * error * v

Over a tile these are three small matrix products, which stay in registers. Skip-gram's inputs are a
window's words, and CBOW's one input is their mean. A path is a walk down the tree or, for negative
sampling, the target (left) and noise words (right).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.kernels import simd
from w2v_hs.kernels.rows import BLOCK, blocks, locate, offset, start_loading
from w2v_hs.kernels.simd import FLOAT, INT64, LANES, REGISTERS, Emitter, Pointer, Value, Variable, emitted

MAX_STEPS = 32  # a tile's branch bits fill one 32-bit lane
STEP_PADDING = 8  # nodes are scored in groups, so this many steps past a path's end may be read

# Hidden vectors in a tile: (nodes scored at once, vectors of a row updated at once), to fill the registers.
SHAPES = (
    {1: (8, 7), 2: (4, 4), 3: (4, 3), 4: (4, 3), 5: (3, 2), 6: (2, 2)} | dict.fromkeys(range(7, 11), (2, 1))
    if REGISTERS == 32
    else {1: (8, 5), 2: (4, 2), 3: (3, 1), 4: (3, 1), 5: (2, 1), 6: (2, 1)}
)
MAX_INPUTS = max(SHAPES)


class Tile(NamedTuple):
    """Rows may repeat in a tile: each update reads the row afresh, so none is lost."""

    inputs: np.ndarray  # row numbers. Each one's gradient is added to it
    gap: int  # the inputs from this index on lie one place further
    size: int  # hidden vectors, a key of SHAPES. At 1, all the inputs are pooled into it
    scale: np.float32  # what the sum of pooled inputs is multiplied by
    steps: np.ndarray  # at most MAX_STEPS of 2 * row, plus 1 for right


class WeightedTile(NamedTuple):
    """One hidden vector, the weighted sum of the inputs, against any number of steps."""

    inputs: np.ndarray
    weights: np.ndarray  # float32
    steps: np.ndarray


class Workspace(NamedTuple):
    """What `update_tile` keeps on the stack, for a tile too large for that. See `_Step`."""

    hidden: np.ndarray  # float32: a padded row
    nodes: np.ndarray  # int64
    paces: np.ndarray  # float32
    errors: np.ndarray  # float32


@emitted("float32")
def update_tile(emit: Emitter, rows: Any, tile: Any, rate: Value, measured: Value, later: Pointer) -> Value:
    """Take one step. Return the loss before it if `measured`, or else 0. At rate 0, nothing is written.

    The rows of the `later` steps are prefetched while this tile waits for its logits.
    """
    loss = Variable(emit.floats(0.0))
    steps = MAX_STEPS + STEP_PADDING
    nodes, paces = emit.stack(INT64, steps), emit.stack(FLOAT, steps)
    errors = emit.stack(FLOAT, steps * MAX_INPUTS + LANES)
    for size, (group, block) in SHAPES.items():
        with emit.when(tile.size.equals(size)):
            step = (_Pooled if size == 1 else _Step)(emit, rows, tile, nodes, paces, errors)
            step.gather(size)
            code = step.find_logits(group)
            with emit.loop(0, later.length) as index:
                start_loading(rows, later[index] >> 1)
            with emit.when(measured > 0):
                loss.value = step.find_loss(code)
            with emit.when(rate > 0.0):
                step.find_errors(code, rate)
                step.descend(block)
    return simd.lane_sums([loss.value]).lane(0)


@emitted("void")
def pool_inputs(emit: Emitter, rows: Any, tile: Any, pooled: Pointer) -> None:
    _pool(emit, rows, tile, pooled)


@emitted("void")
def find_logits(emit: Emitter, rows: Any, tile: Any, space: Any, logits: Pointer) -> None:
    """The first part of a step, for a caller that has pooled the inputs and makes its own errors."""
    step = _Pooled(emit, rows, tile, space.nodes, space.paces, logits)
    step.hidden = [space.hidden]
    step.find_logits(SHAPES[1][0])


@emitted("void")
def apply_errors(emit: Emitter, rows: Any, tile: Any, space: Any) -> None:
    """The last part of such a step. It overwrites the hidden vector."""
    step = _Pooled(emit, rows, tile, space.nodes, space.paces, space.errors)
    step.hidden = [space.hidden]
    with emit.loop(0, tile.steps.length) as index:
        step.note_node(index)
    step.descend(SHAPES[1][1])


def _input(rows: Any, tile: Any, index: Value) -> tuple[Pointer, Value]:
    """An input's row and its pace."""
    if hasattr(tile, "weights"):
        return locate(rows, tile.inputs[index]), rows.paces[tile.inputs[index]] * tile.weights[index]
    row = tile.inputs[(index < tile.gap).choose(index, index + 1)]
    return locate(rows, row), rows.paces[row]


def _pool(emit: Emitter, rows: Any, tile: Any, pooled: Pointer) -> Pointer:
    weighted = hasattr(tile, "weights")
    for columns in blocks(emit, rows.matrix.width, BLOCK):
        totals = [Variable(emit.floats(0.0)) for _ in columns]
        with emit.loop(0, tile.inputs.length) as index:
            row, _ = _input(rows, tile, index)
            for column, total in zip(columns, totals, strict=True):
                total.value += row.vector(column) * tile.weights[index] if weighted else row.vector(column)
        for column, total in zip(columns, totals, strict=True):
            pooled[column] = total.value if weighted else total.value * tile.scale
    return pooled


@dataclass
class _Step:
    """Emits the code for one size of tile."""

    emit: Emitter
    rows: Any
    tile: Any
    nodes: Pointer  # scratch: where each step's row begins
    paces: Pointer  # scratch: each step's pace
    errors: Pointer  # scratch: (step, hidden vector) logits, and then errors in their place

    def gather(self, size: int) -> None:
        """Find the hidden vectors."""
        self.inputs = [_input(self.rows, self.tile, self.emit.integer(i)) for i in range(size)]
        self.hidden = [row for row, _ in self.inputs]

    def note_node(self, index: Value) -> tuple[Value, Pointer]:
        """Store where a step's row begins, and its pace. Return the step and the row."""
        step = self.tile.steps[index]
        self.nodes[index] = start = offset(self.rows, step >> 1)
        self.paces[index] = self.rows.paces[step >> 1]
        return step, self.rows.matrix + start

    def find_logits(self, group: int) -> Value:
        """Store every logit, and return the path's branch bits with the first step lowest."""
        emit, code = self.emit, Variable(self.emit.integer(0))
        with emit.loop(0, self.tile.steps.length, group) as first:
            nodes, bits = [], emit.integer(0)
            for j in range(group):
                step, node = self.note_node(first + j)
                bits |= (step & 1) << j
                nodes.append(node)
            code.value |= bits << first
            dots = [[Variable(emit.floats(0.0)) for _ in self.hidden] for _ in nodes]
            with emit.loop(0, self.rows.matrix.width, LANES) as column:
                node_parts = [node.vector(column) for node in nodes]
                for i, row in enumerate(self.hidden):
                    hidden = row.vector(column)
                    for j, part in enumerate(node_parts):
                        dots[j][i].value += hidden * part
            partial_sums = [dot.value for node_dots in dots for dot in node_dots]
            for at in range(0, len(partial_sums), LANES):
                self.errors[first * len(self.hidden) + at] = simd.lane_sums(partial_sums[at : at + LANES])
        return code.value

    @contextmanager
    def each_logit(self, code: Value) -> Iterator[tuple[Value, Value, Value]]:
        """Loop over vectors of logits. Yields the place, each lane's step, and whether that goes right."""
        emit, size = self.emit, len(self.hidden)
        with emit.loop(0, self.tile.steps.length * size, LANES) as at:
            step = (emit.lane_numbers() + at) * -(-(2**16) // size) >> 16  # divides by size
            yield at, step, (code >> (step & 31) & 1).equals(1)

    def find_loss(self, code: Value) -> Value:
        """The loss, spread over the lanes."""
        loss = Variable(self.emit.floats(0.0))
        with self.each_logit(code) as (at, step, right):
            logit = self.errors.vector(at)
            margin = right.choose(-logit, logit)
            odds = simd.exp_of_minus(simd.absolute(logit))  # of the less likely branch
            surprise = simd.log1p(odds) - (margin > 0.0).choose(self.emit.floats(0.0), margin)
            loss.value += (step < self.tile.steps.length).choose(surprise, 0.0)
        return loss.value

    def find_errors(self, code: Value, rate: Value) -> None:
        """Turn the logits into errors: whether the path goes left, less the chance that it would."""
        with self.each_logit(code) as (at, _, right):
            expected = rate / (simd.exp_of_minus(self.errors.vector(at)) + 1.0)
            self.errors[at] = right.choose(self.emit.floats(0.0), rate) - expected

    def descend(self, block: int) -> None:
        """Apply the errors to every node and input, `block` vectors of each at a time."""
        for columns in blocks(self.emit, self.rows.matrix.width, block):
            for (row, pace), gradient in zip(self.inputs, self.update_nodes(columns), strict=True):
                _add(row, columns, gradient, pace)

    def update_nodes(self, columns: list[Value]) -> list[list[Value]]:
        """Apply the errors to some columns of every node, and return each hidden vector's gradient there."""
        emit, size = self.emit, len(self.hidden)
        hidden = [[row.vector(column) for column in columns] for row in self.hidden]
        gradients = [[Variable(emit.floats(0.0)) for _ in columns] for _ in self.hidden]
        with emit.loop(0, self.tile.steps.length) as step:
            node, pace = self.rows.matrix + self.nodes[step], self.paces[step]
            before = [node.vector(column) for column in columns]
            changes: list[Value] = []
            for i in range(size):
                error = self.errors[step * size + i]
                for gradient, part in zip(gradients[i], before, strict=True):
                    gradient.value += error * part
                if size == 1:  # a lone error takes the pace, which saves a product for each column
                    pace, changes = pace * error, hidden[0]
                else:
                    changes = [error * h + changes[k] if i else error * h for k, h in enumerate(hidden[i])]
            for column, part, change in zip(columns, before, changes, strict=True):
                node[column] = part + pace * change
        return [[gradient.value for gradient in row] for row in gradients]


class _Pooled(_Step):
    """One hidden vector, the scaled sum of any number of inputs. Its gradient then takes its place."""

    def gather(self, size: int) -> None:
        self.hidden = [_pool(self.emit, self.rows, self.tile, self.emit.stack(FLOAT, self.rows.matrix.width))]

    def descend(self, block: int) -> None:
        pooled = self.hidden[0]
        for columns in blocks(self.emit, self.rows.matrix.width, block):
            for column, part in zip(columns, self.update_nodes(columns)[0], strict=True):
                pooled[column] = part
        for columns in blocks(self.emit, self.rows.matrix.width, BLOCK):
            gradient = [pooled.vector(column) for column in columns]
            with self.emit.loop(0, self.tile.inputs.length) as index:
                row, pace = _input(self.rows, self.tile, index)
                _add(row, columns, gradient, pace)


def _add(row: Pointer, columns: list[Value], gradient: list[Value], pace: Value) -> None:
    for column, part in zip(columns, gradient, strict=True):
        row[column] = row.vector(column) + pace * part
