#include "ops/geometry/reshape.h"

#include <algorithm>
#include <utility>

namespace opsieve {

Tensor reshape_like(const Tensor& tensor, const Shape& shape) {
  Tensor result = tensor;
  result.shape = shape;
  result.strides = contiguous_strides(shape);
  result.storage.clear();
  result.host &= shape.empty();
  if (tensor.rank() != result.rank()) {
    result.names.clear();
  } else if (!tensor.contiguous()) {
    int64_t step = std::clamp<int64_t>(std::ranges::min(tensor.strides), 1, 3);
    for (const int d : dims_by_stride(tensor.strides)) {
      result.strides[d] =
          tensor.strides[d] == 0 ? 0 : std::exchange(step, step * std::max<int64_t>(shape[d], 1));
    }
  }
  constexpr int64_t kMostRepeated = 64;
  const int64_t count = result.numel();
  if (count > kMostRepeated || tensor.numel() == 0) {
    result.contents =
        make_tensor(tensor.dtype, shape, {Random{1, 100, static_cast<uint64_t>(count)}}).contents;
    return result;
  }
  Values values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = tensor.at(i % tensor.numel());
  result.contents = {std::move(values)};
  return result;
}

Tensor with_length(const Tensor& tensor, int dim, int64_t length) {
  if (length <= tensor.shape[dim])
    return length == tensor.shape[dim] ? tensor : slice(tensor, dim, 0, length);
  Shape shape = tensor.shape;
  shape[dim] = length;
  return reshape_like(tensor, shape);
}

void fit_to(Tensor& tensor, DType dtype, const Shape& shape, int64_t start) {
  constexpr int64_t kMostRelisted = 8192;
  if (tensor.dtype != dtype) {
    tensor = with_dtype(std::move(tensor), dtype);
    tensor.storage.clear();
  }
  if (tensor.shape == shape) return;
  while (tensor.rank() > rank_of(shape)) {
    const auto dim =
        static_cast<int>(std::ranges::mismatch(tensor.shape, shape).in1 - tensor.shape.begin());
    if (tensor.shape[dim] != 1) break;
    tensor = squeeze(tensor, dim);
  }
  if (std::ranges::equal(shape, tensor.shape, std::less_equal<>())) {
    for (int d = 0; d < tensor.rank(); ++d) {
      if (shape[d] < tensor.shape[d])
        tensor = slice(tensor, d, std::min(start, tensor.shape[d] - shape[d]), shape[d]);
    }
  } else if (volume(shape) == volume(tensor.shape) && numel(shape) == tensor.numel() &&
             tensor.numel() <= kMostRelisted) {
    tensor = make_tensor(dtype, shape, {tensor.values()});
  } else if (volume(shape) <= 0x1p58) {
    tensor = reshape_like(tensor, shape);
  }
}

void fold_into_range(Tensor& tensor, Wide low, Wide high,
                     const std::function<bool(const Number&)>& is_spared) {
  const auto fold = [&](Number& value) {
    if ((value.wide() >= low && value.wide() <= high) || (is_spared && is_spared(value))) return;
    const Wide size = std::isfinite(value.re) ? std::abs(value.wide()) : 0;
    Wide folded = std::fmod(size, std::floor(high) + 1);
    if (!(folded >= low && folded <= high))
      folded = low < high ? low + std::fmod(size, high - low) : low;
    const Number plain = value.is_integral()
                             ? Number::of_int(static_cast<int64_t>(folded))
                             : Number::of_complex(static_cast<double>(folded), value.im);
    value = cast(plain, tensor.dtype);
  };
  Contents::each_number(tensor.contents, fold);
  auto* random = std::get_if<Random>(&tensor.contents.base);
  if (random != nullptr && (low > 0 || high < 0)) random->density = 1;
  if (random == nullptr || (random->low >= low && random->high <= high)) return;
  random->high = static_cast<double>(std::min<Wide>(std::max(-random->low, random->high), high));
  random->low = static_cast<double>(std::max<Wide>(-random->high, low));
  if (random->low > random->high)
    std::tie(random->low, random->high) = std::pair<double, double>(low, high);
}

}  // namespace opsieve
