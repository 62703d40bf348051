"""Rows of float32 to and from decimal text."""

import numpy as np

from w2v_hs.kernels.jit import exact_kernel, helper

NUMBER_BYTES = 17  # the most that a number and its space take: " -0.0000123456789"
_POWERS = 10.0 ** np.arange(-80, 81)
_SPACE, _TAB, _NEWLINE, _RETURN, _PLUS, _MINUS, _POINT, _ZERO, _EXPONENT = b" \t\n\r+-.0e"


@exact_kernel
def format_rows(words: np.ndarray, vectors: np.ndarray, separator: int, out: np.ndarray) -> int:
    """Write a line for each finite row, led by the next NUL-ended word if any. Returns the bytes written."""
    at = read = 0
    for row in range(len(vectors)):
        start = at
        while read < len(words):
            read += 1
            if words[read - 1] == 0:
                break
            out[at] = words[read - 1]
            at += 1
        for value in vectors[row]:
            out[at] = separator
            at = _write_number(value, out, at + (at > start))
        out[at] = _NEWLINE
        at += 1
    return at


@helper
def _power(exponent: int) -> float:
    return _POWERS[np.uint64(exponent + 80)]


@helper
def _shortest_digits(size: np.float32) -> tuple[int, int]:
    """Nine digits that read back as this positive number, ending in zeros where fewer will do.

    Also the power of ten of the first digit.
    """
    bits = np.float32(size).view(np.int32)
    exact = np.float64(size)
    exponent = ((bits >> 23) - 127) * 1233 >> 12  # 1233 / 4096 is log10(2)
    exponent += exact >= _power(exponent + 1)
    while exact < _power(exponent):
        exponent -= 1
    scale = _power(8 - exponent)
    # A hair under half the gap to the next float32 down, so that every correct parser agrees.
    slack = 0.4999 * (exact - np.float64(np.int32(bits - 1).view(np.float32))) * scale
    target = exact * scale
    digits = np.rint(target)
    for unit in (10.0, 100.0, 1000.0):
        shorter = np.rint(target * (1 / unit)) * unit
        digits = shorter if abs(shorter - target) < slack else digits
    return (100_000_000, exponent + 1) if digits >= 1e9 else (np.int64(digits), exponent)


@helper
def _write_number(value: np.float32, out: np.ndarray, at: int) -> int:
    out[at] = _MINUS
    at += np.float32(value).view(np.int32) < 0
    out[at] = _ZERO
    if value == 0:
        return at + 1
    digits, exponent = _shortest_digits(abs(value))
    plain = -5 <= exponent < 8
    whole = max(exponent + 1, 0) if plain else 1  # digits before the point
    if whole == 0:
        for k in range(1, 6):
            out[np.uint64(at + k)] = _POINT if k == 1 else _ZERO
        at -= exponent
    else:
        out[at + whole] = _POINT
    rest = np.uint32(digits)
    for k in range(8, -1, -1):
        out[np.uint64(at + k + (k >= whole))] = _ZERO + rest % np.uint32(10)
        rest = np.uint32(rest // np.uint32(10))
    at += 10
    while out[at - 1] == _ZERO:
        at -= 1
    at -= out[at - 1] == _POINT
    if plain:
        return at
    out[at], out[at + 1] = _EXPONENT, _MINUS if exponent < 0 else _PLUS
    out[at + 2] = _ZERO + abs(exponent) // 10
    out[at + 3] = _ZERO + abs(exponent) % 10
    return at + 4


@exact_kernel
def parse_rows(text: np.ndarray, bounds: np.ndarray, vectors: np.ndarray) -> int:
    """Read each row from the last fields of line text[bounds[i, 0]:bounds[i, 1]], working backwards.

    Moves bounds[i, 1] to the end of the word that leads the line. Blanks at its end belong to it, unless
    the numbers are aligned by blanks too. Returns how many lines were read before a bad one.
    """
    for row in range(len(vectors)):
        start = bounds[row, 0]
        end = _skip_blanks(text, bounds[row, 0], bounds[row, 1])
        at, aligned = end, False
        for column in range(vectors.shape[1] - 1, -1, -1):
            aligned |= at - end > 1
            at = end
            while at > start and text[np.uint64(at - 1)] > _SPACE:
                at -= 1
            vectors[row, column] = _read_number(text, at, end)
            end = _skip_blanks(text, start, at)
            if at - 1 <= start or at == end or not np.isfinite(vectors[row, column]):
                return row
        bounds[row, 1] = end if aligned else at - 1
    return len(vectors)


@helper
def _skip_blanks(text: np.ndarray, start: int, end: int) -> int:
    while end > start and text[np.uint64(end - 1)] in (_SPACE, _TAB, _RETURN):
        end -= 1
    return end


@helper
def _read_number(text: np.ndarray, at: int, end: int) -> float:
    """The number in text[at:end], or NaN. The byte at `end` is no digit."""
    sign, at = _read_sign(text, at)
    mantissa, dropped, after = _read_digits(text, at, 0)
    exponent, seen = dropped, after - at
    if text[after] == _POINT:
        at = after + 1
        mantissa, dropped, after = _read_digits(text, at, mantissa)
        exponent, seen = exponent - (after - at - dropped), seen + after - at
    if text[after] | 0x20 == _EXPONENT:
        direction, at = _read_sign(text, after + 1)
        size, _, after = _read_digits(text, at, 0)
        exponent, seen = exponent + direction * size, seen * (after > at)
    if seen == 0 or after != end:
        return np.nan
    return sign * (mantissa * _power(min(max(exponent, -80), 80)))


@helper
def _read_sign(text: np.ndarray, at: int) -> tuple[int, int]:
    byte = text[np.uint64(at)]
    return 1 - 2 * (byte == _MINUS), at + ((byte == _MINUS) | (byte == _PLUS))


@helper
def _read_digits(text: np.ndarray, at: int, number: int) -> tuple[int, int, int]:
    """Append digits to a number. Returns it, how many digits did not fit, and the next position."""
    dropped = 0
    while True:
        digit = np.int64(text[np.uint64(at)]) - _ZERO
        if not 0 <= digit <= 9:
            return number, dropped, at
        if number < 10**17:
            number = 10 * number + digit
        else:
            dropped += 1
        at += 1
