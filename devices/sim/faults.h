// The planted faults. Each is one small edit in a kernel, where such a bug would live.
#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string_view>

namespace opsieve::sim {

enum class Fault : uint8_t {
  MulTail,
  MulOffset,
  MulHalfScalar,
  MulOutDense,
  MulOutDtype,
  MulHostFirst,
  MulSticky,
  MulRace,
  MulAliasedOut,
  DivFloorNegative,
  DivFloorFormula,
  DivReciprocal,
  DivIntFloat32,
  DivIntTrap,
  DivFirstDtype,
  DivUncheckedCast,
  DivScalarNarrowed,
  DivComplexReal,
  DivTruncFloat,
  DivCastFirst,
  DivFirstShape,
  StdHalfAccumulator,
  StdOnePass,
  StdDroppedTerm,
  StdCorrectionInt32,
  StdCorrectionTruncated,
  StdCorrectionCapped,
  StdNoInfinity,
  StdEmptyZero,
  StdEmptyDims,
  StdPadding,
  StdThreads,
  TopkNanOrder,
  TopkTileIndex,
  TopkIndexDtype,
  TopkScratch,
  TopkZeroHang,
  IfmrLastTile,
  IfmrOffset,
  FlushSubnormals,
  Saturate,
  MulNzInt8,
  MulExpandedResize,
  DivHostFractal,
  StdNamedBlocked,
  TopkFractalOut,
  MulSize,
  DivSize,
  StdSize,
  TopkSize,
  DivNewton,
  StdShifted,
  StdChopped,
  ReluNan,
  WhereMaskDense,
  CatEmptyPart,
  SumHalfAccumulator,
  SoftmaxNoMax,
  MmDepthTail,
  IndexInt8,
  ExpGradExpanded,
  ReluGradZero,
  SoftmaxGradTail,
  IndexGradOverwrites,
};

struct FaultInfo {
  Fault fault;
  std::string_view name;
  std::string_view op;
  std::string_view description;
};
std::span<const FaultInfo> planted_faults();

class Faults {
 public:
  explicit Faults(std::string_view names);

  bool operator[](Fault fault) const { return on_[static_cast<size_t>(fault)]; }

 private:
  std::bitset<128> on_;
};

}  // namespace opsieve::sim
