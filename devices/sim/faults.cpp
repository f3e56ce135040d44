#include "devices/sim/faults.h"

#include <vector>

#include "core/text.h"

namespace opsieve::sim {

std::span<const FaultInfo> planted_faults() {
  using enum Fault;
  static const std::vector<FaultInfo> faults{
      {MulTail, "mul-tail", "mul", "the tail after the last full vector stops one element short"},
      {MulOffset, "mul-offset", "mul", "the second operand's storage offset is ignored"},
      {MulHalfScalar, "mul-half-scalar", "mul", "a Python number is rounded to the 16-bit dtype"},
      {MulOutDense, "mul-out-dense", "mul", "an out with gaps is written densely"},
      {MulOutDtype, "mul-out-dtype", "mul", "a resized out takes the inputs' dtype"},
      {MulHostFirst, "mul-host-first", "mul", "a 0-dim first operand on the host is refused"},
      {MulSticky, "mul-sticky", "mul",
       "an empty in-place call breaks the device for the next call"},
      {MulRace, "mul-race", "mul", "a strided float64 tile is sometimes stored too early"},
      {MulAliasedOut, "mul-aliased-out", "mul",
       "an out is cleared first, though it may be an input"},
      {DivFloorNegative, "div-floor-negative", "div", "floor division of integers truncates"},
      {DivFloorFormula, "div-floor-formula", "div", "floor division floors the rounded quotient"},
      {DivReciprocal, "div-reciprocal", "div", "trunc division multiplies by a reciprocal"},
      {DivIntFloat32, "div-int-float32", "div", "trunc division of integers runs in float32"},
      {DivIntTrap, "div-int-trap", "div", "the least integer divided by -1 kills the process"},
      {DivFirstDtype, "div-first-dtype", "div", "the result takes the first operand's float dtype"},
      {DivUncheckedCast, "div-unchecked-cast", "div", "a float result is cast to an integer out"},
      {DivScalarNarrowed, "div-scalar-narrowed", "div",
       "an integer scalar is narrowed before promotion"},
      {DivComplexReal, "div-complex-real", "div", "a complex quotient is typed float32"},
      {DivTruncFloat, "div-trunc-float", "div", "trunc division of integers gives floats"},
      {DivCastFirst, "div-cast-first", "div", "trunc division truncates after the cast to out"},
      {DivFirstShape, "div-first-shape", "div", "the result is sized from the first operand"},
      {StdHalfAccumulator, "std-half-accumulator", "std_mean", "16-bit data is summed in 16 bits"},
      {StdOnePass, "std-one-pass", "std_mean", "the variance is E[x^2] - E[x]^2"},
      {StdDroppedTerm, "std-dropped-term", "std_mean", "a row over 4,096 loses its last term"},
      {StdCorrectionInt32, "std-correction-int32", "std_mean", "correction is read as int32"},
      {StdCorrectionTruncated, "std-correction-truncated", "std_mean", "correction is truncated"},
      {StdCorrectionCapped, "std-correction-capped", "std_mean",
       "a correction above 1 counts as 1"},
      {StdNoInfinity, "std-no-infinity", "std_mean",
       "the divisor is at least 1, so n <= correction is finite"},
      {StdEmptyZero, "std-empty-zero", "std_mean", "an empty row has a deviation of 0"},
      {StdEmptyDims, "std-empty-dims", "std_mean", "an empty dim list reduces nothing"},
      {StdPadding, "std-padding", "std_mean", "a full reduction reads a format's padding"},
      {StdThreads, "std-threads", "std_mean", "threads merge their partial sums in 16 bits"},
      {TopkNanOrder, "topk-nan-order", "topk", "a NaN with its sign bit set is the least value"},
      {TopkTileIndex, "topk-tile-index", "topk", "indices count from the start of their tile"},
      {TopkIndexDtype, "topk-index-dtype", "topk", "indices are kept in the input's 16-bit dtype"},
      {TopkScratch, "topk-scratch", "topk", "an unsorted selection overwrites its input"},
      {TopkZeroHang, "topk-zero-hang", "topk", "k = 0 on a 0-dim input never returns"},
      {IfmrLastTile, "ifmr-last-tile", "ifmr", "the loss leaves out a last, partial tile"},
      {IfmrOffset, "ifmr-offset", "ifmr", "the zero point is truncated instead of rounded"},
      {FlushSubnormals, "flush-subnormals", "mul", "subnormal operands and results become zero"},
      {Saturate, "saturate", "mul", "infinite results become the greatest value, and NaN 0"},
      // The rest are narrow: they need three conditions at once, one size, or particular data.
      {MulNzInt8, "mul-nz-int8", "mul", "in place, int8 in format 29 is read in blocks of 16"},
      {MulExpandedResize, "mul-expanded-resize", "mul",
       "expanded int64 into an out that must grow takes b for a scalar"},
      {DivHostFractal, "div-host-fractal", "div", "trunc of format 4 by a host tensor floors"},
      {StdNamedBlocked, "std-named-blocked", "std_mean",
       "named complex128 in format 3 loses its correction"},
      {TopkFractalOut, "topk-fractal-out", "topk",
       "uint8 in format 4 with strided indices selects from the wrong end"},
      {MulSize, "mul-size", "mul", "exactly 5,000 elements take b for a scalar"},
      {DivSize, "div-size", "div", "rows of exactly 1,531 take b for a scalar"},
      {StdSize, "std-size", "std_mean", "rows of exactly 768 lose their correction"},
      {TopkSize, "topk-size", "topk", "k = 1,000 selects from the wrong end"},
      {DivNewton, "div-newton", "div", "a float32 reciprocal's error peaks just past half an ULP"},
      {StdShifted, "std-shifted", "std_mean", "the variance is taken about the first element"},
      {StdChopped, "std-chopped", "std_mean", "float32 lanes are added rounding toward zero"},
      {ReluNan, "relu-nan", "relu", "NaN becomes 0"},
      {WhereMaskDense, "where-mask-dense", "where", "a transposed mask is read in storage order"},
      {CatEmptyPart, "cat-empty-part", "cat", "the parts after an empty one are not copied"},
      {SumHalfAccumulator, "sum-half-accumulator", "sum", "16-bit data has a 16-bit accumulator"},
      {SoftmaxNoMax, "softmax-no-max", "softmax", "the greatest value is not subtracted first"},
      {MmDepthTail, "mm-depth-tail", "mm", "the terms after the last full vector are dropped"},
      {IndexInt8, "index-int8", "index_select", "an index is kept in 8 bits"},
      {ExpGradExpanded, "exp-grad-expanded", "exp",
       "an expanded incoming gradient is taken for a single value"},
      {ReluGradZero, "relu-grad-zero", "relu", "the gradient passes where the input is 0"},
      {SoftmaxGradTail, "softmax-grad-tail", "softmax",
       "the backward sum stops at the last full vector"},
      {IndexGradOverwrites, "index-grad-overwrites", "index_select",
       "the gradients of a repeated index are not added"},
  };
  return faults;
}

Faults::Faults(std::string_view names) {
  Names known;
  for (const FaultInfo& info : planted_faults()) known.emplace_back(info.name);
  for (const std::string& name : split(names, ',')) {
    on_.set(static_cast<size_t>(planted_faults()[choose("planted fault", name, known)].fault));
  }
}

}  // namespace opsieve::sim
