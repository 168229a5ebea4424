"""The `[job]` table."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from rackemu import limits
from rackemu.arrays import Floats
from rackemu.errors import InputError
from rackemu.in_memory import InMemory, as_array
from rackemu.keys import Count, FilePath, Keys, Positive, Seconds


def _operand(value: object, info: ValidationInfo) -> tuple[int, ...] | Path | InMemory:
    if (array := as_array(value)) is not None:
        _require_real_matrix(array)
        return InMemory(array)
    if isinstance(value, str | Path):
        path: Path = TypeAdapter(FilePath).validate_python(value, context=info.context)
        open_matrix(path)
        return path
    sides: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    if len(sides) not in (1, 2) or not all(
        type(side) in (int, float) and 1 <= side <= limits.MATRIX_SIDE and side % 1 == 0 for side in sides
    ):
        raise InputError(
            f"expected a .npy path, or a shape such as [2000, 1200]: sides of 1 to {limits.MATRIX_SIDE:.0e}"
        )
    return tuple(map(int, sides))


def open_matrix(path: Path) -> Floats:
    """Maps a .npy file without reading it. Mapping cannot run pickles."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        matrix: Floats = np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-untyped-call,unused-ignore]
    except OSError as error:
        raise InputError(f"cannot open it: {error.strerror}") from None
    except Exception as error:  # a damaged header can raise nearly anything
        raise InputError(f"expected a .npy file of numbers, as numpy.save writes ({error})") from None
    _require_real_matrix(matrix)
    return matrix


def _require_real_matrix(matrix: NDArray[Any]) -> None:
    if matrix.dtype.kind not in "fiub" or matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(
            f"expected a real matrix or vector, but it holds {matrix.dtype} of shape {matrix.shape}"
        )


Operand = Annotated[
    tuple[int, ...] | Path | InMemory,
    PlainValidator(_operand),
    PlainSerializer(lambda value: list(value) if isinstance(value, tuple) else str(value)),
]


def _shape(operand: Operand) -> tuple[int, ...]:
    if isinstance(operand, tuple):
        return operand
    return (open_matrix(operand) if isinstance(operand, Path) else operand).shape


class Job(Keys):
    """A product of `rows` by `depth` and `depth` by `columns`; or iterations that each begin with one."""

    kind: Literal["matmul", "matvec", "power", "least_squares"] = "matmul"
    """`"matmul"` is A^T B, with a = [s, l] and b = [s, t]. `"matvec"` is A x, with a = [m, d]. `"power"` is
    power iteration, x <- A x / ‖A x‖. `"least_squares"` is gradient descent on ‖A x - b‖² / 2, from x = 0.
    """
    a: Operand
    """The matrix A: a shape, which is filled with random numbers; the path of a `.npy` file; or, in Python, a
    numpy array.
    """
    b: Operand | None = None
    """The second operand, given in the same ways: B for `matmul`, x for `matvec`, the first x for `power`, or
    b for `least_squares`. Only `matmul` requires it.
    """
    iterations: Annotated[Count, Field(le=limits.ITERATIONS)] | None = None
    """The number of iterations. Required for `power` and `least_squares`."""
    step: Positive | None = None
    """The step size for `least_squares`: x moves by this times the gradient. Default: 1 / (A's largest
    singular value)².
    """
    interrupt: StrictBool | None = None
    """For iterative jobs: whether a running task stops as soon as it is no longer needed. Default: false, so
    it keeps its worker busy until it ends.
    """
    preloaded: Literal["none", "a", "all"] = "none"
    """Which data is already on the workers, encoded, when the clock starts: `"none"`, `"a"`, or `"all"` for
    both operands.
    """
    replicas: Count = 1
    """With preloaded data: the number of hosts that hold each uncoded chunk, as in HDFS."""
    arithmetic: Literal["full", "scaled", "none"] = "full"
    """`"full"` multiplies the real matrices. `"scaled"` gives the times of the real sizes, but multiplies
    small stand-in matrices. `"none"` only keeps time.
    """
    work: Seconds | None = None
    """How long the job, or one iteration, takes on one worker of the fastest rack. If given, it sets the
    tasks' times in place of `cluster.speed`.
    """
    task_overhead: Seconds = 0.0
    """The extra time that a worker spends on each attempt at a task, such as for launching it."""

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        a, b = _shape(self.a), _shape(self.b or ())
        return a, b or (a[:1] if self.kind == "least_squares" else a[1:])

    @property
    def has_vector(self) -> bool:
        """Whether its products are of a matrix and a vector."""
        return self.kind != "matmul"

    @property
    def passes(self) -> int:
        """How often all of A is multiplied."""
        return (self.iterations or 1) * (2 if self.kind == "least_squares" else 1)

    @property
    def has_own_data(self) -> bool:
        """Whether an operand is a user's file or array, and not seeded."""
        return any(isinstance(operand, Path | InMemory) for operand in (self.a, self.b))

    @property
    def arrays(self) -> dict[str, InMemory]:
        """By key."""
        return {key: held for key, held in (("a", self.a), ("b", self.b)) if isinstance(held, InMemory)}

    @property
    def rows(self) -> int:
        return self.shapes[0][1 if self.kind == "matmul" else 0]

    @property
    def depth(self) -> int:
        return self.shapes[0][0 if self.kind == "matmul" else 1]

    @property
    def columns(self) -> int:
        return (*self.shapes[1], 1)[1]

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        a, b = map(list, self.shapes)
        if len(a) != 2:
            raise InputError(f"a must be a matrix, but its shape is {a}")
        if self.kind == "matmul" and self.b is None:
            raise InputError(f'b is missing; give b = [{a[0]}, t] for A^T B, or kind = "matvec" for A x')
        if self.kind == "matmul" and b[0] != a[0]:
            raise InputError(
                f"A^T B needs a = [s, l] and b = [s, t] with the same s, but a is {a} and b is {b}"
            )
        if self.kind == "power" and a[0] != a[1]:
            raise InputError(f"power needs a square matrix, but a is {a}")
        if self.kind == "least_squares" and (b[0], self.columns) != (a[0], 1):
            raise InputError(f"least_squares needs a = [m, d] and b = [m], but a is {a} and b is {b}")
        if self.kind in ("matvec", "power") and (b[0], self.columns) != (a[1], 1):
            raise InputError(f"A x needs a = [m, d] and b = [d], but a is {a} and b is {b}")
        if self.replicas > 1 and self.preloaded == "none":
            raise InputError('replicas counts copies of preloaded data; set preloaded = "a" or "all" too')
        self._check_iterations()
        return self

    def _check_iterations(self) -> None:
        is_iterative = self.kind in ("power", "least_squares")
        if is_iterative and not self.iterations:
            raise InputError("iterations is missing; give, for example, iterations = 50")
        if not is_iterative and (self.iterations or self.interrupt is not None):
            key = "iterations" if self.iterations else "interrupt"
            raise InputError(f'{key} is for kind = "power" or "least_squares"')
        if self.step and self.kind != "least_squares":
            raise InputError('step is for kind = "least_squares"')
