#include "core/storage_format.h"

namespace opsieve {
namespace {

int64_t blocks(int64_t size, int64_t block) { return (size + block - 1) / block; }

}  // namespace

bool format_fits(int format, int rank) {
  return rank <= 4 || (format != kFormatNc1hwc0 && format != kFormatFractalZ);
}

bool is_blocked(int format, int rank) {
  return rank >= (format == kFormatFractalNz ? 2 : 1) && format >= kFormatNc1hwc0;
}

BlockedLayout::BlockedLayout(int format, const Shape& shape, DType dtype)
    : format_(format), block_(format == kFormatFractalNz && size_of(dtype) == 1 ? 32 : 16) {
  if (format == kFormatFractalNz) {
    n_ = numel({shape.begin(), shape.end() - 2});
    h_ = shape[shape.size() - 2];
    c_ = shape.back();
    return;
  }
  Shape nchw = shape;
  if (nchw.size() < 4) nchw.insert(nchw.begin(), 1);
  nchw.resize(4, 1);
  n_ = nchw[0];
  c_ = nchw[1];
  h_ = nchw[2];
  w_ = nchw[3];
}

Shape BlockedLayout::storage_shape() const {
  const int64_t c1 = blocks(c_, block_);
  if (format_ == kFormatNc1hwc0) return {n_, c1, h_, w_, block_};
  if (format_ == kFormatFractalZ) return {c1 * h_ * w_, blocks(n_, 16), 16, block_};
  return {n_, c1, blocks(h_, 16), 16, block_};
}

int64_t BlockedLayout::offset(int64_t index) const {
  const int64_t c1 = blocks(c_, block_);
  if (format_ == kFormatFractalNz) {
    const int64_t c = index % c_;
    const int64_t m = index / c_ % h_;
    const int64_t batch = index / c_ / h_;
    return ((batch * c1 + c / block_) * blocks(h_, 16) * 16 + m) * block_ + c % block_;
  }
  const int64_t plane = h_ * w_;
  const int64_t hw = index % plane;
  const int64_t c = index / plane % c_;
  const int64_t n = index / plane / c_;
  if (format_ == kFormatNc1hwc0) return ((n * c1 + c / block_) * plane + hw) * block_ + c % block_;
  return ((c / block_ * plane + hw) * blocks(n_, 16) * 16 + n) * block_ + c % block_;
}

}  // namespace opsieve
