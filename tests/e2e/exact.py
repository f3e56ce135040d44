"""True values by other means than the oracle's: fractions, and NumPy's extended precision.

`truth(op, inputs, args)` takes arrays of Python numbers, and lists of such arrays. It returns an
array for each result, and then for each input that is updated. What rounds to whole numbers or may
cancel wholly is computed in fractions. exact_gradients.py differentiates these operators.
"""

import exact_elementwise
import exact_images
import exact_indexing
import exact_optimizers
import exact_products
import exact_quantized
import exact_reductions
import numpy as np
from exact_numbers import NoVerdict, wide

AS_GIVEN = {
    **exact_elementwise.AS_GIVEN,
    "_int_mm": exact_products.matmul,
    "quantize_per_tensor": exact_quantized.quantize_per_tensor,
    "quantize_per_channel": exact_quantized.quantize_per_channel,
}
IN_EXTENDED_PRECISION = {
    **exact_elementwise.OPERATORS,
    **exact_images.OPERATORS,
    **exact_indexing.OPERATORS,
    **exact_products.OPERATORS,
    **exact_reductions.OPERATORS,
    "_scaled_mm": exact_quantized.scaled_mm,
    "dequantize_per_tensor": exact_quantized.dequantize_per_tensor,
    "dequantize_per_channel": exact_quantized.dequantize_per_channel,
}
# Their integers wrap around, so they stay Python's, which lose no low bits.
WRAPPING = ("mm", "prod", "cumprod")
# These tell a mask from numbers by its dtype.
MASKED = ("scaled_dot_product_attention", "index", "index_put")


def holds(kind, x):
    return x.size > 0 and isinstance(x.flat[0], kind)


def widened(op, x):
    if x is None or isinstance(x, list):
        return x and [widened(op, each) for each in x]
    return x.astype(bool) if op in MASKED and holds(bool, x) else wide(x)


def listed(results):
    return [np.asarray(x) for x in (results if isinstance(results, list) else [results])]


def one_of_each_list(inputs):
    return [[x[k] if isinstance(x, list) else x for x in inputs] for k in range(len(inputs[0]))]


def base_of(op):
    return "vector_norm" if op == "_foreach_norm" else op.removeprefix("_foreach_")


def truth(op, inputs, args):
    with np.errstate(all="ignore"):
        if op.startswith("_foreach_"):
            return [truth(base_of(op), each, args)[0] for each in one_of_each_list(inputs)]
        if op in exact_optimizers.OPERATORS:
            step = exact_optimizers.OPERATORS[op]
            after = [step(*each, **args) for each in one_of_each_list(widened(op, inputs))]
            return listed([x for updated in zip(*after) for x in updated if x is not None])
        if op in AS_GIVEN:
            return listed(AS_GIVEN[op](*inputs, **args))
        if op not in IN_EXTENDED_PRECISION:
            raise NoVerdict(f"there is no second reference for {op}")
        stays = op in WRAPPING and holds(int, inputs[0])
        return listed(
            IN_EXTENDED_PRECISION[op](*(inputs if stays else widened(op, inputs)), **args)
        )
