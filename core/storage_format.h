// Ascend storage formats: where each element of a tensor lies in a blocked buffer.
#pragma once

#include <array>
#include <cstdint>

#include "core/dtype.h"
#include "core/shape.h"

namespace opsieve {

inline constexpr int kFormatUndefined = -1;
inline constexpr int kFormatNchw = 0;
inline constexpr int kFormatNd = 2;
inline constexpr int kFormatNc1hwc0 = 3;
inline constexpr int kFormatFractalZ = 4;
inline constexpr int kFormatFractalNz = 29;
inline constexpr std::array kFormats{kFormatUndefined, kFormatNchw,     kFormatNd,
                                     kFormatNc1hwc0,   kFormatFractalZ, kFormatFractalNz};

// Formats 3 and 4 have no meaning above rank 4.
bool format_fits(int format, int rank);
// Whether the format is other than row-major at this rank.
bool is_blocked(int format, int rank);

class BlockedLayout {
 public:
  // Requires is_blocked.
  BlockedLayout(int format, const Shape& shape, DType dtype);

  Shape storage_shape() const;
  // Where the element with this row-major index lies.
  int64_t offset(int64_t index) const;

 private:
  int format_;
  int64_t block_;  // C0
  // The tensor as (N, C, H, W) in formats 3 and 4, and as (batch, M, C) = (n_, h_, c_) in 29.
  int64_t n_ = 1;
  int64_t c_ = 1;
  int64_t h_ = 1;
  int64_t w_ = 1;
};

}  // namespace opsieve
