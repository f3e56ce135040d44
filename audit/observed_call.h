// A call that a script made, with its tensors in the memory of its channel.
// python/opsieve/trace/snapshot.py is the other side.
#pragma once

#include "core/staging.h"
#include "devices/device.h"
#include "triage/audited.h"

namespace opsieve {

struct ObservedOperand {
  std::optional<View> before;  // nothing if the call does not read it
  std::optional<View> after;   // nothing if it was not copied again
  bool written = false;
  int64_t address = 0;  // in the script's memory
};

struct ObservedCall {
  // Reads it, as it is or as it was running. `python` is the script's interpreter.
  ObservedCall(std::string_view json, std::span<const std::byte> memory, const std::string& python);

  // The operand that is this input of `c`. Null for a number, and for a tensor that the translation
  // has added.
  const ObservedOperand* operand(size_t input) const;

  Origin origin;
  DeviceSpec device;
  uint64_t signature = 0;
  // As a call of our operator, with the true strides and without values. Nothing if there is no
  // oracle, and `why_not` then says so; or if no tensors were sent.
  std::optional<Case> c;
  std::string why_not;
  // Set if the hook has counted it as not judged, and sent it only for the NaN that it made.
  std::optional<NonFinite> unjudged;
  bool has_values = false;     // in `operands`; a call that was running may have none
  bool is_first = false;       // of its signature
  int worst_number = 0;        // among its arguments, as in Worst
  bool is_shared = false;      // an operand is in memory that other processes have
  bool may_cast = false;       // to an `out`, or to a default dtype other than float32
  bool is_functional = false;  // it returns what the operator would write
  std::vector<ObservedOperand> operands;
  std::vector<std::optional<View>> results;
};

}  // namespace opsieve
