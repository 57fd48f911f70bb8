"""Arrays whose references a kernel does not count."""

from typing import Any

from numba.core import cgutils

from genomill.compute.intrinsics import intrinsic


@intrinsic
def borrowed(_typing: Any, array: Any) -> Any:
    """A view of an argument of the kernel, which the caller keeps alive. It must not be returned.

    Numba counts a reference, by two atomic instructions, for each slice of an array and each time
    that it goes to a helper. In a loop over short rows that can take longer than the work.
    """

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        view.meminfo = cgutils.get_null_value(view.meminfo.type)
        return view._getvalue()

    return array(array), generate
