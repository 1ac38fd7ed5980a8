"""From tuned weights to the file that the package ships."""

import lzma
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import numpy_helper

MAX_BYTES = 3_000_000
_LARGEST = 64  # The base model keeps to 7 bits, so that sums cannot overflow on processors without VNNI.


def tuned_model(base: bytes, weights: Mapping[str, np.ndarray]) -> bytes:
    """The base's ONNX file with these weights. They are rounded by its own scales, so most bytes stay."""
    model = onnx.load_from_string(base)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for name in stored.keys() & weights.keys():
        if name.startswith("encoder."):  # Biases and norms. Keeping their lowest byte leaves less to pack.
            old = numpy_helper.to_array(stored[name])
            new = (weights[name].view(np.uint32) & 0xFFFFFF00) | (old.view(np.uint32) & 0xFF)
            stored[name].raw_data = new.tobytes()
    for node in model.graph.node:
        if node.op_type == "MatMulInteger":
            name = ".".join(node.name.split("/")[1:-1]) + ".weight"
            scales = numpy_helper.to_array(stored[node.input[1].replace("_quantized", "_scale")])
            rounded = np.clip(np.rint(weights[name].T / scales), -_LARGEST, _LARGEST)
            stored[node.input[1]].raw_data = rounded.astype(np.int8).tobytes()
    return bytes(model.SerializeToString())


def packed_change(base: bytes, tuned: bytes) -> bytes:
    """The difference of each byte, as `models.tuning.apply_change` reads it."""
    change = np.frombuffer(tuned, np.uint8) - np.frombuffer(base, np.uint8)
    # The differences are small and independent, so searching for repeats or contexts only costs.
    options = {"id": lzma.FILTER_LZMA2, "preset": 9, "lc": 0, "pb": 0, "dict_size": 1 << 16}
    return lzma.compress(change.tobytes(), filters=[options])
