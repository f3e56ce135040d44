#include "properties/generate/draw_layout.h"

#include <numeric>
#include <utility>

namespace opsieve {

bool is_padded_too_far(const Tensor& tensor) {
  return tensor.blocked() && tensor.stored() > std::max<int64_t>(1 << 24, 2 * tensor.numel());
}

void try_format(Tensor& tensor, int format) {
  const int before = std::exchange(tensor.format, format);
  if (!format_fits(format, tensor.rank()) || is_padded_too_far(tensor)) tensor.format = before;
}

Tensor draw_layout(Draw& draw, const Tensor& tensor) {
  Tensor result = plain_copy(tensor);
  result.names = tensor.names;
  if (draw.percent(22)) {
    try_format(result, draw.pick({kFormatNchw, kFormatNd, kFormatNc1hwc0, kFormatFractalZ,
                                  kFormatFractalNz}));
    return result;
  }
  SmallVector<int, 6> order(result.rank());  // innermost first
  std::iota(order.rbegin(), order.rend(), 0);
  if (draw.percent(50)) draw.shuffle(order);
  int64_t stride = draw.percent(30) ? draw.between(2, 3) : 1;
  const bool padded = draw.percent(35);
  for (const int d : order) {
    result.strides[d] = stride;
    stride *= std::max<int64_t>(result.shape[d], 1);
    if (padded && draw.percent(60)) stride += draw.between(1, 3);
  }
  if (result.contiguous() || draw.percent(30)) result.offset = draw.pick({1, 1, 2, 3, 7, 16, 33});
  return result;
}

Tensor draw_repetition(Draw& draw, const Tensor& tensor) {
  if (tensor.numel() <= 1) return tensor;
  Tensor part = plain_copy(tensor);
  do {
    int dim = static_cast<int>(draw.between(0, part.rank() - 1));
    while (part.shape[dim] == 1) dim = (dim + 1) % part.rank();
    part = slice(part, dim, 0, 1);
  } while (part.numel() > 1 && draw.percent(35));
  Tensor result = expand(part, tensor.shape);
  for (int dim = 0; dim < part.rank(); ++dim)
    result.strides[dim] = part.shape[dim] == tensor.shape[dim] ? part.strides[dim] : 0;
  result.names = tensor.names;
  return result;
}

}  // namespace opsieve
