"""The SGD step, written once: a tile of input rows against a path of node rows.

Each pair of an input h and a node v is a logistic regression with logit z = v . h. Its margin m is z
where the path goes left and -z where it goes right, and its loss is -log sigmoid(m). Since
d/dm log sigmoid(m) = sigmoid(-m),

    error = ±sigmoid(-m) * rate        v += error * h        h += error * v

Over a tile these are three small matrix products, which stay in registers. Skip-gram's inputs are a
window's words, and CBOW's one input is their mean. A path is a walk down the tree or, for negative
sampling, the target (left) and noise words (right).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.kernels.rows import BLOCK, for_blocks, locate, offset, start_loading
from w2v_hs.kernels.simd import FLOAT, INT64, LANES, REGISTERS, Emitter, Pointer, Value, Variable, emitted
from w2v_hs.kernels.vector_maths import absolute, exp_of_minus, lane_sums, log1p

MAX_STEPS = 32  # a tile's branch bits fill one 32-bit lane
STEP_PADDING = 8  # nodes are scored in groups, so this many steps past a path's end may be read

# Hidden vectors in a tile: (nodes scored at once, vectors of a row updated at once), to fill the registers.
SHAPES = (
    {1: (8, 7), 2: (4, 4), 4: (4, 3), 6: (2, 2), 8: (2, 1), 10: (2, 1)}
    if REGISTERS == 32
    else {1: (8, 5), 2: (4, 2), 4: (2, 1), 6: (2, 1)}
)
MAX_INPUTS = max(SHAPES)


class Tile(NamedTuple):
    """Rows may repeat in a tile: each update reads the row afresh, so none is lost."""

    inputs: np.ndarray  # row numbers. Each one's gradient is added to it
    gap: int  # the inputs from this index on lie one place further
    size: int  # hidden vectors, a key of SHAPES. At 1, all the inputs are pooled into it
    scale: np.float32  # what the sum of pooled inputs is multiplied by
    steps: np.ndarray  # at most MAX_STEPS of 2 * row, plus 1 for right


@emitted("float32")
def update_tile(emit: Emitter, rows: Any, tile: Any, rate: Value, upcoming: Pointer) -> Value:
    """Take one step and return the loss before it. At rate 0, nothing is written.

    The rows of the `upcoming` steps are prefetched while this tile waits for its logits.
    """
    loss, width = Variable(emit.floats(0.0)), rows.matrix.width
    nodes = emit.stack(INT64, MAX_STEPS)
    errors = emit.stack(FLOAT, MAX_STEPS * MAX_INPUTS + LANES)
    for size, (group, block) in SHAPES.items():
        with emit.when(tile.size.equals(size)):
            if size == 1:
                hidden = [_pool(emit, rows, tile, emit.stack(FLOAT, width))]
            else:
                hidden = [_input(rows, tile, emit.integer(i)) for i in range(size)]
            step = _Step(emit, rows, tile, nodes, errors, hidden)
            code = step.find_logits(group)
            with emit.loop(0, upcoming.length) as index:
                start_loading(rows, upcoming[index] >> 1)
            loss.value = step.find_errors(code, rate)
            with emit.when(rate > 0.0):
                for_blocks(emit, width, block, step.descend)
    return lane_sums([loss.value]).lane(0)


@emitted("void")
def pool_inputs(emit: Emitter, rows: Any, tile: Any, pooled: Pointer) -> None:
    _pool(emit, rows, tile, pooled)


def _input(rows: Any, tile: Any, index: Value) -> Pointer:
    return locate(rows, tile.inputs[(index < tile.gap).choose(index, index + 1)])


def _pool(emit: Emitter, rows: Any, tile: Any, pooled: Pointer) -> Pointer:
    def add_up(columns: list[Value]) -> None:
        totals = [Variable(emit.floats(0.0)) for _ in columns]
        with emit.loop(0, tile.inputs.length) as index:
            row = _input(rows, tile, index)
            for column, total in zip(columns, totals, strict=True):
                total.value += row.vector(column)
        for column, total in zip(columns, totals, strict=True):
            pooled[column] = total.value * tile.scale

    for_blocks(emit, rows.matrix.width, BLOCK, add_up)
    return pooled


@dataclass
class _Step:
    """Emits the code for one size of tile."""

    emit: Emitter
    rows: Any
    tile: Any
    nodes: Pointer  # scratch: where each step's row begins
    errors: Pointer  # scratch: (step, hidden vector) logits, and then errors in their place
    hidden: list[Pointer]

    def find_logits(self, group: int) -> Value:
        """Store every logit, and return the path's branch bits with the first step lowest."""
        emit, code = self.emit, Variable(self.emit.integer(0))
        with emit.loop(0, self.tile.steps.length, group) as first:
            nodes, bits = [], emit.integer(0)
            for j in range(group):
                step = self.tile.steps[first + j]
                bits |= (step & 1) << j
                self.nodes[first + j] = start = offset(self.rows, step >> 1)
                nodes.append(self.rows.matrix + start)
            code.value |= bits << first
            dots = [[Variable(emit.floats(0.0)) for _ in self.hidden] for _ in nodes]
            with emit.loop(0, self.rows.matrix.width, LANES) as column:
                node_parts = [node.vector(column) for node in nodes]
                for i, row in enumerate(self.hidden):
                    hidden = row.vector(column)
                    for j, node in enumerate(node_parts):
                        dots[j][i].value += hidden * node
            partial_sums = [dot.value for node_dots in dots for dot in node_dots]
            for at in range(0, len(partial_sums), LANES):
                self.errors[first * len(self.hidden) + at] = lane_sums(partial_sums[at : at + LANES])
        return code.value

    def find_errors(self, code: Value, rate: Value) -> Value:
        """Turn the logits into errors, and return the loss spread over the lanes."""
        emit, size, length = self.emit, len(self.hidden), self.tile.steps.length
        loss = Variable(emit.floats(0.0))
        with emit.loop(0, length * size, LANES) as at:
            step = (emit.lane_numbers() + at) * -(-(2**16) // size) >> 16  # divides by size
            right = (code >> (step & 31) & 1).equals(1)
            logit = self.errors.vector(at)
            margin = right.choose(-logit, logit)
            odds = exp_of_minus(absolute(logit))  # of the less likely branch
            correct = margin > 0.0
            miss = correct.choose(odds, 1.0) / (odds + 1.0)  # sigmoid(-margin)
            self.errors[at] = right.choose(-rate.broadcast(), rate) * miss
            surprise = log1p(odds) - correct.choose(emit.floats(0.0), margin)
            loss.value += (step < length).choose(surprise, 0.0)
        return loss.value

    def descend(self, columns: list[Value]) -> None:
        """Apply the errors to some columns of every node and input."""
        emit, size = self.emit, len(self.hidden)
        hidden = [[row.vector(column) for column in columns] for row in self.hidden]
        gradients = [[Variable(emit.floats(0.0)) for _ in columns] for _ in self.hidden]
        with emit.loop(0, self.tile.steps.length) as step:
            node = self.rows.matrix + self.nodes[step]
            before = [node.vector(column) for column in columns]
            after = list(before)
            for i in range(size):
                error = self.errors[step * size + i].broadcast()
                for k in range(len(columns)):
                    gradients[i][k].value += error * before[k]
                    after[k] += error * hidden[i][k]
            for column, part in zip(columns, after, strict=True):
                node[column] = part
        if size == 1:
            with emit.loop(0, self.tile.inputs.length) as index:
                _add(_input(self.rows, self.tile, index), columns, gradients[0])
        else:
            for row, gradient in zip(self.hidden, gradients, strict=True):
                _add(row, columns, gradient)


def _add(row: Pointer, columns: list[Value], changes: list[Variable]) -> None:
    for column, change in zip(columns, changes, strict=True):
        row[column] = row.vector(column) + change.value
