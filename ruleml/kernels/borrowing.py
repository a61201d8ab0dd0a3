"""Kernels that only borrow their arrays."""

from ruleml.kernels.jit import Function, kernel


def borrowing_kernel(function: Function) -> Function:
    """A kernel that neither allocates, returns nor assigns to a slice of an array.

    It needs no reference counts. Those are atomic, and where small functions hand a tuple of arrays
    to each other they take most of the time. numba's own library turns them off in this way.
    """
    compiled = kernel(function)
    compiled.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return compiled
