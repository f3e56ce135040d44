#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/coverage.h"
#include "core/staging.h"

namespace opsieve {

// A tensor that a call returned, contiguous.
struct Result : View {
  bool is_destination = false;  // it is the very `out` or in-place tensor that the call was given
  bool aliases_input = false;
};

// What a device did with a call. It points into the device's memory, so it lasts until the next.
struct Outcome {
  // Workers send the first six by number: keep Status in python/opsieve/wire.py in step.
  enum class Status : uint8_t {
    Returned,
    Raised,       // the call was rejected
    Failed,       // a runtime failure, after which the worker cannot be trusted
    Unsupported,  // the device says that it lacks this
    Malformed,    // it returned something other than tensors of a known dtype, on the device
    OutOfMemory,
    Crashed,
    HitGuardPage,
    Hung,
  };

  Status status = Status::Returned;
  bool fell_back = false;  // the framework ran it on the CPU instead
  std::string message;     // of a user's kernel that returned, see oracles/reference_report.h
  std::string report;      // a sanitizer's, if one ended the worker
  std::vector<Result> results;
  std::span<const std::byte> memory;  // the call's memory afterwards
  Coverage coverage;                  // if the call has the option kSignals
};

// A copy that has its own memory.
class KeptOutcome : public Outcome {
 public:
  explicit KeptOutcome(const Outcome& outcome) : Outcome(outcome) {
    memory = keep(memory);
    for (Result& result : results)
      result.data =
          keep({result.data, static_cast<size_t>(result.numel() * size_of(result.dtype))}).data();
  }
  KeptOutcome(const KeptOutcome&) = delete;
  KeptOutcome& operator=(const KeptOutcome&) = delete;

 private:
  std::span<const std::byte> keep(std::span<const std::byte> bytes) {
    return copies_.emplace_back(bytes.begin(), bytes.end());
  }

  std::vector<std::vector<std::byte>> copies_;
};

// Whether the worker that gave this outcome is gone.
inline bool retires(Outcome::Status status) {
  return status == Outcome::Status::Failed || status >= Outcome::Status::OutOfMemory;
}

}  // namespace opsieve
