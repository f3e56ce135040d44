// What a device returned for a case, and whether a prediction gives the same.
#pragma once

#include <functional>

#include "properties/tester.h"

namespace opsieve {

// A contiguous copy of a tensor that the call returned or updated.
struct Output {
  explicit Output(const View& view);

  Number at(int64_t index) const { return load(dtype, &bytes[index * size_of(dtype)]); }

  DType dtype;
  Shape shape;
  std::vector<std::byte> bytes;
};

struct Observation : Failure {
  Tester* tester = nullptr;
  Plan plan;
  std::vector<Output> outputs;
  std::vector<std::byte> memory;  // of the call, afterwards
  std::string report;             // of a user's reference
};

// Nothing unless the device returns tensors of the right types.
std::optional<Observation> observe(Tester& tester, const Case& c);

// The oracle's answer to another case, or by other arithmetic.
struct Prediction {
  Case c;
  Summation summation;
  bool narrow_steps = false;  // as in Accuracy
  bool may_be_vacuous = false;
};

// Whether the oracle accepts the outputs as those of the prediction, by bounds that are no more
// vacuous than those of the case itself.
bool predicts(const Prediction& prediction, const Observation& seen);

struct PredictedElement {
  int64_t index;
  DType dtype;
  Wide got;
  Enclosure bound;

  bool is_inside() const;
};
// The same by a test of one's own for each real element.
bool predicts(const Prediction& prediction, const Observation& seen,
              const std::function<bool(const PredictedElement&)>& holds);

}  // namespace opsieve
