#pragma once

#include <string>

#include "core/contents.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/storage_format.h"
#include "core/text.h"

namespace opsieve {

// Everything about a tensor but its values.
struct Layout {
  DType dtype = DType::Float32;
  Shape shape;
  Shape strides;  // in elements, one for each dimension
  int64_t offset = 0;
  int format = kFormatUndefined;
  bool host = false;    // left on the CPU
  bool sparse = false;  // COO, storing the elements that are not zero
  Names names;

  int rank() const { return rank_of(shape); }
  int64_t numel() const { return opsieve::numel(shape); }
  bool contiguous() const { return is_contiguous(shape, strides); }
  // A contiguous tensor may still have any stride in a dimension of length 1, and a kernel may
  // mind.
  bool has_usual_strides() const { return strides == contiguous_strides(shape); }
  bool blocked() const { return is_blocked(format, rank()); }
  // The elements of storage that it needs.
  int64_t extent() const { return offset + span_of(shape, strides); }

  // The elements that a device allocates for it. A blocked format pads a thin tensor to many times
  // its size.
  int64_t stored() const;

  bool operator==(const Layout&) const = default;
};

struct Tensor : Layout {
  std::string storage;  // tensors with the same name share memory
  Contents contents;

  Number at(int64_t index) const { return contents.at(index, shape, dtype); }
  Values values() const { return contents.values(shape, dtype); }

  bool operator==(const Tensor&) const = default;
};

// A contiguous tensor. The contents are cast to the dtype.
Tensor make_tensor(DType dtype, const Shape& shape, Contents contents);

// These keep the values of the elements that remain, and the strides unless they were the usual
// ones.
Tensor slice(const Tensor& tensor, int dim, int64_t start, int64_t length);
Tensor squeeze(const Tensor& tensor, int dim);
Tensor swap_dims(const Tensor& tensor, int first, int second);
Tensor with_dtype(Tensor tensor, DType dtype);
// A contiguous copy, broadcast to `shape`.
Tensor expand(const Tensor& tensor, const Shape& shape);
// The same values in a plain contiguous tensor with a storage of its own.
Tensor plain_copy(const Tensor& tensor);

// Whether two of its elements have the same offset in storage.
bool overlaps_itself(const Layout& view);
bool share_storage(const Tensor& a, const Tensor& b);
// Whether they have an element in common.
bool overlap(const Tensor& a, const Tensor& b);
// Whether they are one view of one storage.
bool same_view(const Tensor& a, const Tensor& b);
// The distinct offsets of its elements in storage, ascending.
std::vector<int64_t> storage_places(const Layout& view);

}  // namespace opsieve
