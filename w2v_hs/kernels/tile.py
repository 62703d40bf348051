"""The SGD step, written once: a tile of input rows against a path of node rows.

Each pair of an input h and a node v is a logistic regression with logit z = v . h. Its margin m is z
where the path goes left and -z where it goes right, and its loss is -log sigmoid(m). Since
d/dm log sigmoid(m) = sigmoid(-m),

    error = ±sigmoid(-m) * rate        v += error * h        h += error * v

Over a tile these are three small matrix products, which stay in registers. Skip-gram's inputs are a
window's words, and CBOW's one input is their mean. A path is a walk down the tree or, for negative
sampling, the target (left) and noise words (right).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from w2v_hs.kernels.simd import FLOAT, INT64, LANES, REGISTERS, Emitter, Pointer, Value, Variable, emitted
from w2v_hs.kernels.vector_maths import absolute, exp_of_minus, lane_sums, log1p

MAX_STEPS = 32  # a tile's branch bits fill one 32-bit lane
STEP_PADDING = 8  # nodes are scored in groups, so this many steps past a path's end may be read

# Inputs in a tile: (nodes scored at once, vectors of a row updated at once), to fill the registers.
SHAPES = (
    {1: (8, 7), 2: (4, 4), 4: (4, 3), 6: (2, 2), 8: (2, 1), 10: (2, 1)}
    if REGISTERS == 32
    else {1: (8, 5), 2: (4, 2), 4: (2, 1), 6: (2, 1)}
)
MAX_INPUTS = max(SHAPES)
ROW_BLOCK = REGISTERS // 4
_LINE_FLOATS = 16
_PREFETCHED_FLOATS = 320  # the processor itself follows a longer row


def row_offset(rows: Any, row: Value) -> Value:
    """Where a row begins for this worker: see `table.Rows`."""
    return (row >= rows.shared).choose(row + rows.shift, row) * rows.matrix.width


@emitted("float32")
def update_tile(
    emit: Emitter, rows: Any, inputs: Pointer, steps: Pointer, rate: Value, sink: Value, upcoming: Pointer
) -> Value:
    """Take one step and return the loss before it. At rate 0, nothing is written.

    inputs: row numbers, as many as a key of SHAPES.
    steps: at most MAX_STEPS of 2 * row + (1 for right).
    sink: 0 adds each input's gradient to its own row, and 1 to the row after it.
    upcoming: the next tile's steps, whose rows are prefetched while this one waits for its sigmoid.
    Rows may repeat: each update reads the row afresh, so none is lost.
    """
    loss = Variable(emit.floats(0.0))
    nodes, errors = emit.stack(INT64, MAX_STEPS), emit.stack(FLOAT, MAX_STEPS * MAX_INPUTS + LANES)
    for n_inputs, (group, block) in SHAPES.items():
        with emit.when(inputs.length.equals(n_inputs)):
            hidden = [rows.matrix + row_offset(rows, inputs[i]) for i in range(n_inputs)]
            tile = _Tile(emit, rows, hidden, steps, nodes, errors)
            code = tile.find_logits(group)
            with emit.loop(0, upcoming.length) as step:
                _prefetch_row(rows, upcoming[step] >> 1)
            loss.value = tile.find_errors(code, rate)
            with emit.when(rate > 0.0):
                sinks = [row + sink * tile.width for row in hidden]
                _for_blocks(emit, tile.width, block, partial(tile.descend, sinks))
    return lane_sums([loss.value]).lane(0)


@dataclass
class _Tile:
    emit: Emitter
    rows: Any
    hidden: list[Pointer]
    steps: Pointer
    nodes: Pointer  # scratch: each step's row offset
    errors: Pointer  # scratch: (step, input) logits, and then errors in their place

    @property
    def width(self) -> int:
        return self.rows.matrix.width

    @property
    def length(self) -> Value:
        return self.steps.length

    def find_logits(self, group: int) -> Value:
        """Store every logit, and return the path's branch bits with the first step lowest."""
        emit, n_inputs = self.emit, len(self.hidden)
        code = Variable(emit.integer(0))
        with emit.loop(0, self.length, group) as first:
            nodes = []
            for j in range(group):
                step = self.steps[first + j]
                code.value |= (step & 1) << (first + j)
                self.nodes[first + j] = offset = row_offset(self.rows, step >> 1)
                nodes.append(self.rows.matrix + offset)
            dots = [[Variable(emit.floats(0.0)) for _ in self.hidden] for _ in nodes]
            with emit.loop(0, self.width, LANES) as column:
                node_parts = [node.vector(column) for node in nodes]
                for i, row in enumerate(self.hidden):
                    hidden = row.vector(column)
                    for j, node in enumerate(node_parts):
                        dots[j][i].value += hidden * node
            partial_sums = [dot.value for node_dots in dots for dot in node_dots]
            for at in range(0, len(partial_sums), LANES):
                self.errors[first * n_inputs + at] = lane_sums(partial_sums[at : at + LANES])
        return code.value

    def find_errors(self, code: Value, rate: Value) -> Value:
        """Turn the logits into errors, and return the loss spread over the lanes."""
        emit, n_inputs = self.emit, len(self.hidden)
        loss = Variable(emit.floats(0.0))
        with emit.loop(0, self.length * n_inputs, LANES) as at:
            step = (emit.lane_numbers() + at) * -(-(2**16) // n_inputs) >> 16  # divides by n_inputs
            right = (code >> (step & 31) & 1).equals(1)
            logit = self.errors.vector(at)
            margin = right.choose(-logit, logit)
            odds = exp_of_minus(absolute(logit))  # of the less likely branch
            correct = margin > 0.0
            miss = correct.choose(odds, 1.0) / (odds + 1.0)
            self.errors[at] = right.choose(-rate.broadcast(), rate) * miss
            surprise = log1p(odds) - correct.choose(emit.floats(0.0), margin)
            loss.value += (step < self.length).choose(surprise, 0.0)
        return loss.value

    def descend(self, sinks: list[Pointer], columns: list[Value]) -> None:
        """Apply the errors to some columns of every node and input."""
        emit, n_inputs = self.emit, len(self.hidden)
        hidden = [[row.vector(column) for column in columns] for row in self.hidden]
        gradients = [[Variable(emit.floats(0.0)) for _ in columns] for _ in self.hidden]
        with emit.loop(0, self.length) as step:
            node = self.rows.matrix + self.nodes[step]
            before = [node.vector(column) for column in columns]
            after = list(before)
            for i in range(n_inputs):
                error = self.errors[step * n_inputs + i].broadcast()
                for k in range(len(columns)):
                    gradients[i][k].value += error * before[k]
                    after[k] += error * hidden[i][k]
            for column, part in zip(columns, after, strict=True):
                node[column] = part
        for sink, gradient in zip(sinks, gradients, strict=True):
            for column, change in zip(columns, gradient, strict=True):
                sink[column] = sink.vector(column) + change.value


@emitted("void")
def gather_context(emit: Emitter, rows: Any, inputs: Pointer, scale: Value, hidden_row: Value) -> None:
    """CBOW: set the hidden row to scale * the sum of the inputs, and clear the gradient row after it."""
    hidden, gradient = (rows.matrix + row_offset(rows, hidden_row + k) for k in (0, 1))

    def gather(columns: list[Value]) -> None:
        totals = [Variable(emit.floats(0.0)) for _ in columns]
        with emit.loop(0, inputs.length) as i:
            row = rows.matrix + row_offset(rows, inputs[i])
            for column, total in zip(columns, totals, strict=True):
                total.value += row.vector(column)
        for column, total in zip(columns, totals, strict=True):
            hidden[column] = total.value * scale
            gradient[column] = emit.floats(0.0)

    _for_blocks(emit, rows.matrix.width, ROW_BLOCK, gather)


@emitted("void")
def scatter_gradient(emit: Emitter, rows: Any, inputs: Pointer, gradient_row: Value) -> None:
    """CBOW: add the whole gradient to each input."""
    gradient = rows.matrix + row_offset(rows, gradient_row)

    def scatter(columns: list[Value]) -> None:
        changes = [gradient.vector(column) for column in columns]
        with emit.loop(0, inputs.length) as i:
            row = rows.matrix + row_offset(rows, inputs[i])
            for column, change in zip(columns, changes, strict=True):
                row[column] = row.vector(column) + change

    _for_blocks(emit, rows.matrix.width, ROW_BLOCK, scatter)


@emitted("void")
def scale_row(emit: Emitter, rows: Any, row: Value, factor: Value) -> None:
    start = rows.matrix + row_offset(rows, row)

    def scale(columns: list[Value]) -> None:
        for column in columns:
            start[column] = start.vector(column) * factor

    _for_blocks(emit, rows.matrix.width, ROW_BLOCK, scale)


@emitted("void")
def prefetch_row(emit: Emitter, rows: Any, row: Value) -> None:
    _prefetch_row(rows, row)


def _prefetch_row(rows: Any, row: Value) -> None:
    start = rows.matrix + row_offset(rows, row)
    for column in range(0, min(rows.matrix.width, _PREFETCHED_FLOATS), _LINE_FLOATS):
        (start + column).prefetch(for_writing=True)


@emitted("void")
def prefetch(emit: Emitter, array: Pointer, index: Value) -> None:
    """Start loading an element of a one-dimensional array. Any index is harmless."""
    (array + index).prefetch(for_writing=False)


def _for_blocks(emit: Emitter, width: int, block: int, body: Callable[[list[Value]], None]) -> None:
    """Run `body` on the columns of `block` vectors at a time, then once on those that remain."""
    whole = width - width % (block * LANES)
    with emit.loop(0, whole, block * LANES) as start:
        body([start + k * LANES for k in range(block)])
    if whole < width:
        body([emit.integer(column) for column in range(whole, width, LANES)])
