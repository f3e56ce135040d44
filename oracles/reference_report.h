// What a worker reports of a user's reference, beside the kernel's results: a trace of its calls,
// or else its results with a measured tolerance. python/opsieve/reference/ is the other side.
#pragma once

#include "ops/program/enclose.h"
#include "oracles/profile.h"

namespace opsieve {

// Not for users: asks the worker for the measured tolerance.
inline constexpr const char* kMeasureOption = "measure";

// A worker's report is a line of JSON, and then the bytes that it points into. This gives the
// configuration of Triton's autotuner that the call ran with, or nothing.
std::string autotuned_configuration(std::string_view report);

class ReferenceReport {
 public:
  // `flushes` is as in Circumstances. Throws NoDerivedBound.
  ReferenceReport(const Case& c, std::string_view report, const Profile& profile, bool flushes);

  // The call's results or gradients, and then the inputs that it updates.
  const std::vector<EnclosedTensor>& expected() const { return enclosed_.outputs; }
  // If the tolerance is measured, why. Empty if the program asked for that.
  const std::optional<std::string>& why_measured() const { return why_measured_; }
  // Where the bounds became vacuous, if a measured tolerance may take their place. It may not where
  // the kernel can store more in 16 bits than the reference, since it would take that for an error.
  std::string first_vacuous() const {
    return enclosed_.allows_stores ? "" : enclosed_.first_vacuous;
  }
  // Of a program: see oracles/aliasing.h, and Verdict::signals.
  const Shape& aliases(bool expected) const { return aliases_[expected]; }
  const Names& signals() const { return signals_; }

  // The narrowest value of `stores_16bit` under which the results pass, as Python, or nothing.
  std::string stores_that_explain(
      const std::function<bool(const std::vector<EnclosedTensor>&)>& passes) const;

 private:
  EnclosedProgram enclosed_with(const Stores& stores) const;

  const Case& c_;
  Program program_;
  std::vector<Leaf> own_;  // what PyTorch gave for each output
  Fusion fusion_;
  EnclosedProgram enclosed_;
  std::optional<std::string> why_measured_;
  std::array<Shape, 2> aliases_;
  Names signals_;
};

}  // namespace opsieve
