"""Bit operations that compile to single instructions."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, where a file that is damaged or cannot be written only costs time."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:
            # An empty index lets the next compilation be saved.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk if possible, and let other threads run."""
    compiled = njit(nogil=True)(function)
    # numba raises this where no folder can be written.
    with suppress(RuntimeError):
        compiled._cache = _OptionalCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile into the kernels that call it, which saves counting references to its arrays."""
    return cast(Function, njit(inline="always")(function))


def _count_ones(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


def _lowest_one(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.uint64(types.uint64), generate


def _prefetch(typing_context: Any, matrix: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(matrix)(context, builder, args[0])
        place = [context.cast(builder, args[1], row, types.intp), cgutils.intp_t(0)]
        cell = cgutils.get_item_pointer(context, builder, matrix, array, place)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading_soon = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [builder.bitcast(cell, cgutils.voidptr_t), *for_reading_soon])

    return types.void(matrix, row), generate


prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
count_ones: Callable[[Any], int] = intrinsic(_count_ones)
lowest_one: Callable[[Any], Any] = intrinsic(_lowest_one)
