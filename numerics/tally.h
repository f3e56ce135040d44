// What judging the elements of a call's results found.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "numerics/accepted.h"
#include "numerics/bias.h"

namespace opsieve {

inline constexpr const char* kNanForANumber = "nan for a number";
inline constexpr const char* kBiasedRounding = "biased rounding";

struct WrongElement {
  int output = 0;
  int64_t index = 0;  // row-major
  Number got;
  Accepted accepted;
  std::string manner;  // how it is wrong, without its numbers: "nan for a number"
};

// An error is of about the same size as another if it is at most so many times as large.
inline constexpr double kAboutTheSame = 4;

struct Tally {
  static constexpr size_t kMaxListed = 1 << 16;

  int64_t elements = 0;
  int64_t vacuous = 0;
  int64_t not_sampled = 0;  // these are not among `elements`
  int64_t wrong = 0;
  double worst_ulps = 0;
  double worst_fraction = 0;    // of the error that the bound allows
  ErrorSize error;              // the greatest among the wrong elements
  std::set<int> wrong_outputs;  // the results that are wrong at the index of `first`
  std::optional<WrongElement> first;
  std::vector<int64_t> wrong_at;  // in the output of `first`, up to kMaxListed
  uint64_t fingerprint = 0;       // of which elements are wrong, and how
  std::vector<Rounded> rounded;   // for the test of bias, up to kMostForBias

  // The quick path, for a real result that is computed in its own dtype. If `got` is inside the
  // bound and the bound is not vacuous, it counts the element as judge() would, without building an
  // Accepted. Otherwise it does nothing and returns false, and judge() must decide.
  bool accept_inside(double got, const Enclosure& bound, DType dtype, const Accuracy& accuracy);
  // The same for a complex result. Its accuracy must neither flush nor saturate.
  bool accept_inside(const Number& got, const ComplexBound& bound, DType dtype);
  void judge(int output, int64_t index, const Number& got, const Accepted& accepted, DType dtype);
  // Adds the tally of a call whose one result is number `output` of this one's.
  void add(const Tally& part, int output);
  // Counts an element that has been found wrong.
  void reject(int output, int64_t index, const Number& got, const Accepted& accepted,
              const char* manner, ErrorSize size = {1, 1});
};

}  // namespace opsieve
