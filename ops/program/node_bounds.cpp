#include "ops/program/node_bounds.h"

#include "ops/evaluate.h"
#include "ops/program/dataflow.h"

namespace opsieve {
namespace {

// Whether the operator's own bound allows roundings to 16 bits inside it: of a Python number, of
// the steps of a derivative, or of additions to a tensor.
bool rounds_inside(const Case& call) {
  const DType dtype = call.input_tensors().front()->dtype;
  for (size_t i = 0; is_half(dtype) && i < call.inputs.size(); ++i) {
    const Number* number = call.number(i);
    const bool scales = call.op == "mul" || call.op == "div";  // as the rounding of its result does
    if (number != nullptr && !scales && round_to(number->real(), dtype) != number->real())
      return true;
  }
  const bool is_derivative =
      call.op.ends_with("_backward") && !call.op.ends_with("softmax_backward");
  return is_derivative || call.op == "rms_norm" ||
         find_operator(call.op).family == Family::Indexing;
}

// A logit that was masked with the least finite value may have overflowed. It weighs nothing
// anyway, unless its row has no other. In 16 bits a plain product can be so low.
void keep_masked_logits_finite(EnclosedTensor& logits, const Case& call) {
  constexpr Wide kMasked = -1e4;
  const Wide least = -float_limits(logits.dtype).max;
  const auto* dim = call.args.get<Number>("dim");
  const int rank = rank_of(logits.shape);
  Shape rows = logits.shape;
  if (dim != nullptr && rank > 0) rows[(dim->integer + rank) % rank] = 1;
  const Shape to_row = broadcast_strides(rows, contiguous_strides(rows), rank);
  std::vector<bool> has_other(numel(rows), dim == nullptr || !is_half(logits.dtype));
  for (int64_t i = 0; const Enclosure& x : logits.elements) {
    const int64_t row = offset_of(i++, logits.shape, to_row);
    has_other[row] = has_other[row] || x.lo >= least;
  }
  for (int64_t i = 0; Enclosure & x : logits.elements) {
    if (has_other[offset_of(i++, logits.shape, to_row)] && x.hi < kMasked && x.hi >= least)
      x.lo = std::max(x.lo, least);
  }
}

// The gradient of amax goes where the input equals its greatest element. That one is equal to
// itself, however wide its bound is. Of several that tie, rounding may leave any.
void settle_equal_copies(const EnclosedOperands& operands, EnclosedTensor& equal) {
  if (operands.size() != 2) return;
  const auto [extremes, input] = std::ranges::minmax(
      {&operands.at(0), &operands.at(1)}, {}, [](const auto* x) { return x->elements.size(); });
  std::vector<std::vector<Enclosure*>> copies(extremes->elements.size());
  Cursor in_extremes = cursor_in(*extremes, equal.shape);
  Cursor in_input = cursor_in(*input, equal.shape);
  for (Enclosure& x : equal.elements) {
    if (extremes->elements[in_extremes.offset()].truth == input->elements[in_input.offset()].truth)
      copies[in_extremes.offset()].push_back(&x);
    in_extremes.next();
    in_input.next();
  }
  for (const std::vector<Enclosure*>& tied : copies) {
    if (tied.size() == 1) *tied[0] = {1};
  }
}

bool is_open(const Enclosure& x) { return !x.is_finite() && !x.is_point(); }

// Whether a NaN among the inputs shows in every result that depends on it.
bool propagates_nan(const Node& node) {
  const auto is_float = [](const Value& result) { return !is_integral(result.dtype); };
  return node.call.op != "histc" && std::ranges::all_of(node.results, is_float);
}

// evaluate() gives up a whole sum or product for one element that may not be finite. As a NaN, that
// element spoils only the results that depend on it.
void make_open_elements_nan(EnclosedOperands& operands) {
  for (auto& [input, operand] : operands)
    std::ranges::replace_if(operand.elements, is_open, Enclosure{NAN});
}

// However uncertain the logits are, unless a logsumexp is subtracted that has lost all its digits.
void keep_probabilities_finite(EnclosedTensor& probabilities) {
  for (Enclosure& p : probabilities.elements) {
    if (!std::isnan(p.truth) && !(p.lo >= 0 && p.hi <= 2))
      p = {p.truth, std::max<Wide>(p.lo, 0), std::min<Wide>(p.hi, 2)};
  }
}

// In 1 + tanh and 1 + erf, a function that stops just short of -1 leaves a rounding error of 1.
void allow_cancelled_gate(const EnclosedTensor& input, EnclosedTensor& gelu) {
  const Wide unit = float_limits(working_dtype(input.dtype)).unit;
  for (size_t i = 0; i < gelu.elements.size(); ++i) {
    const Enclosure& x = input.elements[i];
    if (!x.is_finite()) continue;
    gelu.elements[i].lo -= 2 * unit * x.magnitude();
    gelu.elements[i].hi += 2 * unit * x.magnitude();
  }
}

// A compiler that keeps more bits may skip a cast to 16 bits, and so its overflow.
void allow_skipped_overflow(const EnclosedTensor& input, EnclosedTensor& cast) {
  for (size_t i = 0; i < cast.elements.size(); ++i) {
    if (input.elements[i].is_finite() && !cast.elements[i].is_finite())
      cast.elements[i] = input.elements[i];
  }
}

}  // namespace

Case in_kernel_dtypes(Case call, DType working) {
  if (call.input_tensors().empty()) return call;
  const bool keeps_half = rounds_inside(call);
  const auto computed_in = [&](DType dtype) {
    if (dtype == DType::Float64) return working;
    return is_half(dtype) && !keeps_half ? DType::Float32 : dtype;
  };
  for (Tensor* tensor : call.tensors()) *tensor = with_dtype(*tensor, computed_in(tensor->dtype));
  for (NamedArg& arg : call.args.items) {
    const auto* text = std::get_if<std::string>(&arg.value);
    if (text != nullptr && find_operator(call.op).param(arg.name)->kind->is_dtype)
      arg.value = name(computed_in(parse_dtype(*text)));
  }
  return call;
}

// In a backward pass, an ordering decides the side of a kink, and at the kink either will do.
bool may_regroup(const Node& node) {
  const std::string& op = node.call.op;
  if (find_operator(op).hints.exact_inputs) return false;
  return !only_selects(op) ||
         (node.is_backward && (op == "lt" || op == "le" || op == "gt" || op == "ge"));
}

std::vector<EnclosedTensor> bound_node(const Node& node, const Case& call,
                                       EnclosedOperands operands, const Accuracy& accuracy,
                                       bool has_half) {
  const bool is_softmax = call.op == "softmax" || call.op == "_safe_softmax";
  if ((is_softmax || call.op == "logsumexp") && !is_integral(operands.at(0).dtype))
    keep_masked_logits_finite(operands.at(0), call);
  // A NaN that comes from an open element is not certain, as that of 0 times anything is not. Nor
  // is that of a power with a NaN, since 1 ** NaN and NaN ** 0 are 1.
  const bool is_power = call.op == "pow";
  const bool has_open = std::ranges::any_of(operands, [&](const auto& operand) {
    return std::ranges::any_of(operand.second.elements, [&](const Enclosure& x) {
      return is_open(x) || (is_power && std::isnan(x.truth));
    });
  });
  std::vector<EnclosedTensor> results;
  if (std::optional<EnclosedTensor> result = bound_quickly(call, operands, accuracy, has_half)) {
    results.push_back(*std::move(result));
  } else {
    if (has_open && find_operator(call.op).family != Family::Elementwise && propagates_nan(node))
      make_open_elements_nan(operands);
    std::vector<const EnclosedTensor*> inputs(call.inputs.size());
    for (const auto& [input, operand] : operands) inputs[input] = &operand;
    results = evaluate(call, inputs, accuracy);
  }
  for (EnclosedTensor& result : has_open ? results : std::span<EnclosedTensor>()) {
    for (Enclosure& x : result.elements) x = std::isnan(x.truth) ? unbounded(NAN) : x;
  }
  if (is_softmax) keep_probabilities_finite(results[0]);
  if (call.op == "to" && is_half(results[0].dtype) &&
      category(operands.at(0).dtype) == Category::Float)
    allow_skipped_overflow(operands.at(0), results[0]);
  if (call.op == "gelu") allow_cancelled_gate(operands.at(0), results[0]);
  if (node.is_backward && call.op == "eq") settle_equal_copies(operands, results[0]);
  return results;
}

}  // namespace opsieve
