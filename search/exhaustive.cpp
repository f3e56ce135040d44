#include "search/exhaustive.h"

#include "ops/pytorch_rules.h"

namespace opsieve {
namespace {

// Each choice of each argument, one at a time.
std::vector<Args> all_choices(const Operator& op) {
  std::vector<Args> all;
  if (std::ranges::none_of(op.params, &Param::required)) all.emplace_back();
  for (const Param& param : op.params) {
    for (const Arg& choice : choices_of(param)) {
      if (choice != param.fallback) all.push_back({{param.name, choice}});
    }
  }
  return all;
}

// The dtype whose values a call goes through: that of its input, or else that of its result.
DType enumerated_dtype(const Case& c) {
  const DType own = c.tensor(0)->dtype;
  return is_narrow(own) || category(own) != Category::Float ? own : dtype_arg(c).value_or(own);
}

// Rounding is monotonic, so a cast is right everywhere if it is right on and beside every tie.
void add_values_for(uint32_t bits, DType enumerated, DType input, Values& values) {
  const double value = decode_narrow(bits, float_limits(enumerated));
  values.push_back(Number::of_float(value));
  if (input == enumerated || !std::isfinite(value)) return;
  const double tie = tie_beyond(value, enumerated);
  for (const double x : {next_value(tie, input, false), tie, next_value(tie, input, true)})
    values.push_back(Number::of_float(x));
}

}  // namespace

Exhaustive::Exhaustive(const std::vector<const Operator*>& ops, const Scope& scope, Shard shard)
    : shard_(shard), next_(shard.index) {
  for (const Operator* op : ops) {
    if (op->family != Family::Elementwise || op->slots.size() != 1) continue;
    for (const DType dtype : scope.among(op->dtypes)) {
      for (const Args& args : all_choices(*op)) {
        // Kernels have a vector loop for contiguous data, and another for the rest.
        for (const int64_t stride : {1, 2}) {
          Case c{op->name, args, {Tensor{{.dtype = dtype, .strides = {stride}}}}};
          if (is_narrow(enumerated_dtype(c))) calls_.push_back(std::move(c));
        }
      }
    }
  }
  if (calls_.empty())
    throw InputError("--exhaustive: it needs a unary operator, and a float of 8 or 16 bits");
}

// Every bit pattern, split among several cases so that one defect does not hide another.
Batch Exhaustive::next(size_t /*lane*/) {
  const size_t call = next_.fetch_add(shard_.count);
  Batch batch;
  if (call >= calls_.size()) return batch;
  const DType dtype = enumerated_dtype(calls_[call]);
  const uint32_t patterns = 1U << info(dtype).bits;
  const uint32_t per_case = std::min(patterns / 2, 512U);
  for (uint32_t first = 0; first < patterns; first += per_case) {
    Tensor& input = *batch.cases.emplace_back(calls_[call]).tensor(0);
    Values values;
    for (uint32_t bits = first; bits < first + per_case; ++bits)
      add_values_for(bits, dtype, input.dtype, values);
    input.shape = {std::ssize(values)};
    input.contents = {std::move(values)};
  }
  return batch;
}

}  // namespace opsieve
