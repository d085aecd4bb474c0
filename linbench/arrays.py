"""The two kinds of array."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# A framework's array. It supports + - * / ** @, indexing, abs, len and float, and
# .shape, .T, .sum(axis), .reshape(*shape) and .swapaxes(a, b), all as NumPy does.
Array: TypeAlias = Any
Host: TypeAlias = NDArray[Any]
