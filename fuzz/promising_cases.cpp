#include "fuzz/promising_cases.h"

#include "fuzz/cost.h"
#include "fuzz/features.h"
#include "fuzz/perturb.h"
#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

// A cast, or rounding to 16 bits, brings the error near its bound in any kernel, so such a case
// says nothing about this kernel's accuracy.
bool shows_kernel_error(const Case& c) {
  const SmallVector<const Tensor*> tensors = c.tensors();
  const auto same_dtype = [&](const Tensor* t) { return t->dtype == tensors[0]->dtype; };
  return c.input_tensors().size() == c.inputs.size() && std::ranges::all_of(tensors, same_dtype) &&
         size_of(tensors[0]->dtype) > 2 && !is_integral(tensors[0]->dtype) &&
         numel(loop_lengths(c)) <= kMaxPerturbed;
}

}  // namespace

void PromisingCases::note(const Case& c, const Verdict& verdict, bool is_new) {
  constexpr size_t kRecent = 32;
  if (is_new && running_cost(c) < 40 * kCostOfACall) recent_.push_back(c);
  if (recent_.size() > kRecent) recent_.pop_front();

  if (!shows_kernel_error(c)) return;
  const std::array<double, 2> near = nearness(verdict);
  for (size_t measure = 0; measure < near.size(); ++measure) {
    if (near[measure] == 0) continue;
    Closest& closest = closest_[{c.tensor(0)->dtype, measure}];
    if (near[measure] > closest.nearness) closest = {near[measure], c};
  }
}

std::optional<PromisingCases::Choice> PromisingCases::pick(Draw& draw) const {
  if (!closest_.empty() && draw.percent(40)) {
    const auto any_closest = [&] {
      return &std::next(closest_.begin(), draw.between(0, std::ssize(closest_) - 1))->second;
    };
    return Choice{std::ranges::max({any_closest(), any_closest()}, {}, &Closest::nearness)->c,
                  true};
  }
  if (recent_.empty()) return std::nullopt;
  return Choice{recent_[draw.between(0, std::ssize(recent_) - 1)]};
}

}  // namespace opsieve
