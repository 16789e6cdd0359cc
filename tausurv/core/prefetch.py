"""Hints that let a kernel's loads from memory overlap its arithmetic. They change no result."""

import functools
from typing import Any

from tausurv.core.kernels import Kernel, kernel

AHEAD = 48
"""How many steps of a loop cover the wait for memory."""


class _Instruction[**P, R](Kernel[P, R]):
    @functools.cached_property
    def compiled(self) -> Any:
        from llvmlite import ir
        from numba import extending, types

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(start, [arguments[1]]), ir.IntType(8).as_pointer())
            hint = [address, *map(ir.IntType(32), (0, 3, 1))]  # for reading, to be kept, and data rather than code
            kind = ir.FunctionType(ir.VoidType(), [each.type for each in hint])
            builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), hint)

        return extending.intrinsic(lambda _, array, index: (types.none(array, types.int64), emit))


@_Instruction
def prefetch(array: Any, index: Any) -> None:
    """Start to load an element of a contiguous array, by its flat index. One that is out of range does no harm."""


@kernel
def prefetch_row(matrix: Any, row: Any) -> None:
    """The same for a whole row of a row-major matrix of doubles, eight of which share a cache line."""
    p = matrix.shape[1]
    prefetch(matrix, row * p)
    prefetch(matrix, row * p + p - 1)
    for k in range(8, p - 2, 8):
        prefetch(matrix, row * p + k)
