"""Types for numpy arrays in a work file."""

from base64 import b64decode, b64encode
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from genomill.compute.arrays import Array

_AS_LIST = PlainSerializer(np.ndarray.tolist)
Integers = Annotated[Array, PlainValidator(lambda given: np.array(given, np.int64)), _AS_LIST]
Floats = Annotated[Array, PlainValidator(lambda given: np.array(given, np.float64)), _AS_LIST]
Flags = Annotated[Array, PlainValidator(lambda given: np.array(given, np.bool_)), _AS_LIST]


def _packed(array: Array) -> tuple[str, tuple[int, ...], str]:
    return array.dtype.str, array.shape, b64encode(array.tobytes()).decode()


def _unpacked(given: list[Any]) -> Array:
    dtype, shape, text = given
    return np.frombuffer(b64decode(text), dtype).reshape(shape)


# For large ones, as their bytes. Such an array is read-only once it is loaded.
Packed = Annotated[Array, PlainValidator(_unpacked), PlainSerializer(_packed)]
