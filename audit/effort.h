// How much of each call of one thread is judged.
#pragma once

#include "audit/observed_call.h"
#include "numerics/accuracy.h"

namespace opsieve {

// An element that is not a sum takes about as long to judge as so many terms of one.
inline constexpr double kTermsOfAnElement = 32;

struct Effort {
  Sampling sampling;
  // A product is also screened by checksums, and the greatest elements of the inputs are sampled.
  bool is_thorough = false;
};

class Efforts {
 public:
  // `elements` is the user's size for every sample, or 0.
  explicit Efforts(int64_t elements) : elements_(elements) {}

  // Each call gets another sample.
  Effort next(const ObservedCall& call);

 private:
  int64_t elements_;
  uint64_t calls_ = 0;
  int64_t spent_on_small_ = 0;
};

}  // namespace opsieve
