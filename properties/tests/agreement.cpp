#include "properties/tests/agreement.h"

#include <fmt/core.h>

#include "ops/signature.h"
#include "oracles/judge.h"
#include "properties/edit/edits.h"

namespace opsieve {
namespace {

bool equal_numbers(const Number& a, const Number& b) {
  const auto equal = [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  return a.integer == b.integer && equal(a.re, b.re) && equal(a.im, b.im);
}

bool has_one_value(const Accepted& accepted) {
  const auto is_truth = [&](double end) { return end == accepted.truth.re; };
  const auto is_point = [&](const Interval& i) { return is_truth(i.lo) && is_truth(i.hi); };
  if (accepted.any) return false;
  if (!accepted.complex_bounds.empty())
    return !accepted.nan && accepted.complex_bounds.size() == 1 &&
           accepted.complex_bounds[0].radius == 0;
  if (accepted.nan) return accepted.intervals.empty();
  return accepted.integers.size() <= 1 && std::ranges::all_of(accepted.intervals, is_point);
}

// Whether the oracle allows this element one value only.
bool must_be_exact(const Case& c, int output, int64_t index, const Number& got, bool failed,
                   const Profile& profile) {
  const Operator& op = find_operator(c.op);
  const Plan plan = op.plan(c);
  if (op.family == Family::Own || !plan.invalid.empty() || !plan.meaningless.empty() ||
      plan.unspecified || plan.results.size() != op.results.size() ||
      index >= numel(plan.results[output].shape))
    return false;
  const Staged staged = stage(c);
  const Accepted accepted =
      op.reference({c, plan, staged, profile.accuracy(c.op, plan.common)})->accepted(output, index);
  // The judge may allow a kernel more than this, as for one that flushes subnormals.
  return has_one_value(accepted) && (failed || accepted.contains(got));
}

bool broadcasts_to_values(const View& part, const View& whole) {
  if (part.dtype != whole.dtype || !broadcasts_to(part.shape, whole.shape)) return false;
  const View expanded = part.broadcast_to(whole.shape);
  for (int64_t i = 0; i < whole.numel(); ++i) {
    if (expanded.at(i) != whole.at(i)) return false;
  }
  return true;
}

// Keeping a pair within what a kernel takes may have replaced either of its calls.
bool still_overlaps(const CasePair& pair) {
  const auto& [whole, second] = pair.cases;
  const auto [axis, start, length] = *pair.overlap;
  const Shape loops = loop_lengths(whole);
  if (axis >= 0 && (axis >= rank_of(loops) || start + length > loops[axis])) return false;
  const Case first = axis < 0 ? whole : slice_axis(whole, axis, start, length);
  if (first.inputs.size() != second.inputs.size()) return false;
  for (const Param& param : find_operator(first.op).params) {
    if (arg_of(first, param.name) != arg_of(second, param.name)) return false;
  }
  const Staged a(first);
  const Staged b(second);
  for (size_t i = 0; i < first.inputs.size(); ++i) {
    const bool tensors = first.tensor(i) != nullptr && second.tensor(i) != nullptr;
    if (tensors ? !broadcasts_to_values(a.input(i), b.input(i))
                : first.inputs[i] != second.inputs[i])
      return false;
  }
  return true;
}

// Where the second result begins within the first, as an offset. Nothing if they do not line up.
std::optional<int64_t> offset_within(const Shape& whole, Shape part, const Overlap& overlap) {
  if (whole == part) return overlap.start == 0 ? std::optional<int64_t>(0) : std::nullopt;
  if (overlap.axis < 0 || whole.size() != part.size()) return std::nullopt;
  const int64_t dim = std::ranges::mismatch(whole, part).in1 - whole.begin();
  if (part[dim] != overlap.length || overlap.start + overlap.length > whole[dim])
    return std::nullopt;
  part[dim] = whole[dim];
  if (part != whole) return std::nullopt;
  return overlap.start * contiguous_strides(whole)[dim];
}

}  // namespace

KeptResults::KeptResults(const Outcome& outcome, bool failed) : failed(failed) {
  if (outcome.status != Outcome::Status::Returned) return;
  for (const Result& result : outcome.results) {
    types.push_back({result.dtype, result.shape});
    elements.emplace_back(result.data, result.address(result.numel()));
  }
}

Comparison compare_results(const CasePair& pair, const std::array<KeptResults, 2>& results,
                           const Profile& profile) {
  // Asking the oracle about one element costs as much as judging the call.
  constexpr int kMostAsked = 4;
  const Operator& op = find_operator(pair.cases[0].op);
  const auto complete = [&](const KeptResults& r) { return r.types.size() == op.results.size(); };
  Comparison comparison;
  if (!pair.overlap || !std::ranges::all_of(results, complete)) return comparison;
  int asked = 0;
  for (int output = 0; output < std::ssize(op.results); ++output) {
    const auto& [dtype, whole] = results[0].types[output];
    const Shape& part = results[1].types[output].shape;
    const std::optional<int64_t> offset = offset_within(whole, part, *pair.overlap);
    if (!offset || dtype != results[1].types[output].dtype) continue;
    Cursor cursor(part, contiguous_strides(whole));
    for (int64_t i = 0, count = numel(part); i < count; ++i, cursor.next()) {
      const std::array index{*offset + cursor.offset(), i};
      const auto got = [&](int side) {
        return load(dtype, &results[side].elements[output][index[side] * size_of(dtype)]);
      };
      const auto exact = [&](int side) {
        return must_be_exact(pair.cases[side], output, index[side], got(side), results[side].failed,
                             profile);
      };
      if (equal_numbers(got(0), got(1))) {
        ++comparison.equal;
      } else if (asked++ < kMostAsked && exact(0) && exact(1) && still_overlaps(pair)) {
        comparison.difference = fmt::format(
            "the two calls disagree where both must be exact: {} = {} in the first, and {} = {} in "
            "the second",
            element_name(pair.cases[0], output, whole, index[0]), to_text(got(0), dtype),
            element_name(pair.cases[1], output, part, i), to_text(got(1), dtype));
        return comparison;
      }
    }
  }
  return comparison;
}

}  // namespace opsieve
