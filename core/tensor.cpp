#include "core/tensor.h"

#include <algorithm>

namespace opsieve {
namespace {

// Gives the tensor a new shape, whose elements are the old ones seen through `window`.
Tensor reshaped(const Tensor& tensor, const Shape& shape, const Window& window) {
  Tensor result{static_cast<const Layout&>(tensor), tensor.storage,
                tensor.contents.through(window, tensor.shape, shape)};
  result.shape = shape;
  if (tensor.has_usual_strides()) result.strides = contiguous_strides(shape);
  return result;
}

// For each place from the view's offset on, whether one of its elements lies there.
std::vector<bool> places_taken(const Layout& view) {
  std::vector<bool> taken(view.extent() - view.offset);
  Cursor cursor(view.shape, view.strides);
  for (int64_t i = view.numel(); i > 0; --i, cursor.next()) taken[cursor.offset()] = true;
  return taken;
}

}  // namespace

int64_t Layout::stored() const {
  const int64_t padded =
      blocked() ? opsieve::numel(BlockedLayout(format, shape, dtype).storage_shape()) : 0;
  return std::max({extent(), numel(), padded});
}

Tensor make_tensor(DType dtype, const Shape& shape, Contents contents) {
  Tensor tensor;
  tensor.shape = shape;
  tensor.strides = contiguous_strides(shape);
  tensor.contents = std::move(contents);
  auto* random = std::get_if<Random>(&tensor.contents.base);
  if (random != nullptr && random->window.strides.empty()) random->window.strides = tensor.strides;
  return with_dtype(std::move(tensor), dtype);
}

Tensor slice(const Tensor& tensor, int dim, int64_t start, int64_t length) {
  Shape shape = tensor.shape;
  shape[dim] = length;
  const Shape logical = contiguous_strides(tensor.shape);
  return reshaped(tensor, shape, {start * logical[dim], logical});
}

Tensor squeeze(const Tensor& tensor, int dim) {
  Shape shape = tensor.shape;
  shape.erase(shape.begin() + dim);
  Tensor result = reshaped(tensor, shape, {0, contiguous_strides(shape)});
  if (!tensor.has_usual_strides()) result.strides.erase(result.strides.begin() + dim);
  if (!result.names.empty()) result.names.erase(result.names.begin() + dim);
  return result;
}

Tensor swap_dims(const Tensor& tensor, int first, int second) {
  Shape shape = tensor.shape;
  Shape logical = contiguous_strides(shape);
  std::swap(shape[first], shape[second]);
  std::swap(logical[first], logical[second]);
  Tensor result = reshaped(tensor, shape, {0, logical});
  if (!tensor.has_usual_strides()) std::swap(result.strides[first], result.strides[second]);
  if (!result.names.empty()) std::swap(result.names[first], result.names[second]);
  return result;
}

Tensor with_dtype(Tensor tensor, DType dtype) {
  tensor.dtype = dtype;
  Contents::each_number(tensor.contents, [&](Number& value) { value = cast(value, dtype); });
  auto* random = std::get_if<Random>(&tensor.contents.base);
  if (random != nullptr && is_integral(dtype)) {
    random->step = 0;
    const IntegerLimits limits = integer_limits(dtype);
    for (double* end : {&random->low, &random->high}) {
      *end = std::clamp<double>(std::trunc(*end), limits.min, limits.max);
    }
  }
  return tensor;
}

Tensor expand(const Tensor& tensor, const Shape& shape) {
  const Shape strides =
      broadcast_strides(tensor.shape, contiguous_strides(tensor.shape), rank_of(shape));
  return make_tensor(tensor.dtype, shape,
                     tensor.contents.through({0, strides}, tensor.shape, shape));
}

Tensor plain_copy(const Tensor& tensor) {
  return make_tensor(tensor.dtype, tensor.shape, tensor.contents);
}

bool overlaps_itself(const Layout& view) {
  if (view.contiguous() || view.numel() == 0) return false;
  int64_t reach = 1;
  for (const int d : dims_by_stride(view.strides)) {
    if (view.shape[d] == 1) continue;
    if (view.strides[d] == 0) return true;
    // Dimensions that interleave may still miss each other.
    if (view.strides[d] < reach) return std::ranges::count(places_taken(view), true) < view.numel();
    reach += (view.shape[d] - 1) * view.strides[d];
  }
  return false;
}

bool share_storage(const Tensor& a, const Tensor& b) {
  return !a.storage.empty() && a.storage == b.storage;
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (!share_storage(a, b) || a.numel() == 0 || b.numel() == 0) return false;
  if (a.extent() <= b.offset || b.extent() <= a.offset) return false;
  if (a.offset == b.offset || (a.contiguous() && b.contiguous())) return true;
  const std::vector<bool> taken = places_taken(a);
  Cursor cursor(b.shape, b.strides);
  for (int64_t i = b.numel(); i > 0; --i, cursor.next()) {
    const int64_t place = b.offset - a.offset + cursor.offset();
    if (place >= 0 && place < std::ssize(taken) && taken[place]) return true;
  }
  return false;
}

bool same_view(const Tensor& a, const Tensor& b) {
  return share_storage(a, b) && static_cast<const Layout&>(a) == static_cast<const Layout&>(b);
}

std::vector<int64_t> storage_places(const Layout& view) {
  std::vector<int64_t> places(view.numel());
  Cursor cursor(view.shape, view.strides);
  for (int64_t& place : places) {
    place = view.offset + cursor.offset();
    cursor.next();
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

}  // namespace opsieve
