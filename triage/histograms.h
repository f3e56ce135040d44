// How large the errors were, and which classes of input were reached. They add up across workers,
// and through their file across runs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "oracles/verdict.h"
#include "triage/traits.h"

namespace opsieve {

// Cases by Verdict::Status.
struct StatusCounts {
  int64_t passed = 0;
  int64_t vacuous = 0;
  int64_t unsupported = 0;
  int64_t failed = 0;

  int64_t judged() const { return passed + vacuous + failed; }
};

class Histograms {
 public:
  enum class Measure : uint8_t { Ulps, ShareOfBound };
  // The upper ends of a measure's bins: "0.5", "1", ..., "more".
  static const Names& bins(Measure measure);

  Histograms();
  Histograms(Histograms&& other) noexcept;
  Histograms& operator=(Histograms&& other) noexcept;
  ~Histograms();

  void record(const Operator& op, const TraitSet& traits, const Verdict& verdict,
              bool is_gradient = false);
  Histograms& operator+=(const Histograms& other);

  // Of cases, by the worst element of each.
  std::vector<int64_t> errors(Measure measure, const Operator& op, DType dtype) const;
  StatusCounts reached(const Operator& op, size_t trait) const;
  StatusCounts reached(const Operator& op, DType dtype) const {
    return reached(op, static_cast<size_t>(dtype));
  }

  // Those among them that were gradient cases, and the others.
  StatusCounts backward(const Operator& op, DType dtype) const;
  StatusCounts forward(const Operator& op, DType dtype) const;

  // The file names every bin, so it outlives changes to their order.
  std::string to_json() const;
  // Throws InputError.
  void add_json(std::string_view text);

 private:
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

}  // namespace opsieve
