#include "ops/program/enclose.h"

#include <fmt/core.h>

#include "ops/program/node_bounds.h"
#include "ops/program/trace.h"

namespace opsieve {
namespace {

// A kernel may regroup and rescale what it computes, which moves each operand by so many roundings.
constexpr int kRegroupings = 4;
// And an intermediate that is flushed to zero may then be multiplied by this much.
constexpr Wide kUnderflowGain = 0x1p30;

// With the error of some roundings to the dtype. Zero and what is not finite have none.
Enclosure after_roundings(Enclosure x, const FloatLimits& format, int count, Wide underflow) {
  if (count == 0 || std::isnan(x.lo) || x.magnitude() == 0) return x;
  const auto reach = [&](Wide end) {
    return std::isinf(end) || end == 0 ? 0 : count * (format.unit * std::abs(end) + underflow);
  };
  x.lo = x.lo > 0 ? std::max<Wide>(x.lo - reach(x.lo), 0) : x.lo - reach(x.lo);
  x.hi = x.hi < 0 ? std::min<Wide>(x.hi + reach(x.hi), 0) : x.hi + reach(x.hi);
  x.integer_valued = false;
  return x;
}

// As a 16-bit tensor may hold it, or as a kernel that does not store it has it.
Enclosure as_stored(const Enclosure& given, Dataflow::Roundings roundings, bool flushes) {
  if (roundings.count == 0) return given;
  const FloatLimits& format = float_limits(roundings.dtype);
  Enclosure x = after_roundings(given, format, roundings.count,
                                flushes ? format.min_normal : format.min_subnormal / 2);
  if (given.lo < -format.max) x.lo = -INFINITY;
  if (given.hi > format.max) x.hi = INFINITY;
  return x;
}

// A cast to 8 bits is part of the function, and no rounding error.
Enclosure as_quantized(Enclosure x, DType dtype) {
  if (!x.is_finite()) return x;
  const Enclosure rounded{round_to(x.truth, dtype), round_to(x.lo, dtype), round_to(x.hi, dtype)};
  return rounded.is_finite() ? rounded : unbounded(rounded.truth);
}

bool is_mostly_vacuous(const std::vector<Enclosure>& elements) {
  const auto is_vacuous = [](const Enclosure& x) {
    if (std::isnan(x.truth)) return x.lo < x.hi;
    return x.truth != 0 && x.contains_zero() && x.lo <= 2 * x.truth && 2 * x.truth <= x.hi;
  };
  return static_cast<double>(std::ranges::count_if(elements, is_vacuous)) >
         kVacuousShare * static_cast<double>(elements.size());
}

class ProgramWalk {
 public:
  ProgramWalk(const Program& program, const Fusion& fusion)
      : fusion_(fusion),
        flow_(program, fusion.half, fusion.stores),
        values_(flow_.sources().size()),
        working_(float_limits(fusion.working)) {}

  void run(const Node& node) {
    const Case call =
        fusion_.keeps_dtypes ? node.call : in_kernel_dtypes(node.call, fusion_.working);
    const Plan plan = find_operator(call.op).plan(call);
    Accuracy accuracy = fusion_.accuracy(call, plan.common);
    accuracy.by_logsumexp = true;
    flushes_ = accuracy.flush_subnormals;
    EnclosedOperands operands;
    for (const auto& [input, wire] : node.wires)
      operands[input] = read_operand(node, input, call.tensor(input)->dtype);
    std::vector<EnclosedTensor> results =
        bound_node(node, call, std::move(operands), accuracy, fusion_.half.has_value());
    // Its call may have had float32 in place of float64, and so nothing to round.
    const auto is_double = [](const auto& wire) { return wire.second.dtype == DType::Float64; };
    if (only_selects(node.call.op) && node.results[0].dtype == DType::Float32 &&
        std::ranges::any_of(node.wires, is_double)) {
      for (Enclosure& x : results[0].elements) x = as_stored(x, {DType::Float32, 1}, flushes_);
    }
    for (size_t i = 0; i < values_.size(); ++i) {
      if (flow_.sources()[i].last_reader == &node) values_[i] = std::vector<Enclosure>();
    }
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (i >= results.size() || std::ssize(results[i].elements) != numel(node.results[i].shape))
        throw InputError("its results have no oracle");
      if (results[i].elements.empty()) continue;
      if (first_vacuous.empty() && is_mostly_vacuous(results[i].elements)) first_vacuous = call.op;
      values_[flow_.source_of(node.results[i].first)] = std::move(results[i].elements);
    }
  }

  EnclosedTensor read_output(const Wire& wire) const {
    EnclosedTensor output =
        read(wire, [&](const Source& source) { return flow_.before_output(source, wire.dtype); });
    const Wide floor = kUnderflowGain * working_.min_normal;
    for (Enclosure& x : output.elements) {
      x.either_zero = true;
      if (is_integral(wire.dtype) || !(x.lo < x.hi)) continue;
      x.lo -= floor;
      x.hi += floor;
    }
    return output;
  }

  std::string first_vacuous;
  bool allows_stores = false;

 private:
  using Source = Dataflow::Source;

  EnclosedTensor read(const Wire& wire, auto roundings_of) const {
    EnclosedTensor tensor{wire.dtype, wire.shape};
    tensor.elements.reserve(wire.elements.size());
    size_t number = 0;
    int64_t first = 0;
    int64_t end = 0;
    Dataflow::Roundings roundings;
    for (const int64_t element : wire.elements) {
      if (element < first || element >= end) {
        const Source& next = flow_.sources()[number = flow_.source_of(element)];
        first = next.value->first;
        end = first + numel(next.value->shape);
        roundings = roundings_of(next);
      }
      const Source& source = flow_.sources()[number];
      Enclosure x = source.leaf != nullptr
                        ? Enclosure{source.leaf->values.at(element - first).wide()}
                        : values_[number].at(element - first);
      // Other steps may give the other zero.
      x.either_zero |= source.node != nullptr && !is_integral(source.value->dtype);
      if (is_float8(source.value->dtype)) x = as_quantized(x, source.value->dtype);
      tensor.elements.push_back(as_stored(x, roundings, flushes_));
    }
    return tensor;
  }

  EnclosedTensor read_operand(const Node& node, size_t input, DType dtype) {
    EnclosedTensor operand = read(node.wires.at(input), [&](const Source& source) {
      const Dataflow::Roundings roundings = flow_.before_node(source, node, input);
      allows_stores |= roundings.beyond_reference;
      return roundings;
    });
    // Autograd adds the gradients of one tensor in the dtype, and in no fixed order.
    if (fusion_.keeps_dtypes && node.is_backward && node.call.op == "add" &&
        is_half(operand.dtype)) {
      for (Enclosure& x : operand.elements)
        x = after_roundings(x, float_limits(operand.dtype), 1, 0);
    }
    operand.dtype = dtype;
    if (category(dtype) != Category::Float || !may_regroup(node)) return operand;
    const FloatLimits& format = float_limits(working_dtype(dtype));
    for (Enclosure& x : operand.elements) {
      // The greatest value, which people mask with, stays finite.
      const Wide most = x.magnitude() <= format.max ? format.max : INFINITY;
      if (!std::isnan(x.lo)) x = clamped(after_roundings(x, format, kRegroupings, 0), -most, most);
    }
    return operand;
  }

  const Fusion& fusion_;
  Dataflow flow_;
  std::vector<std::vector<Enclosure>> values_;  // of each source that is a result still needed
  const FloatLimits& working_;
  bool flushes_ = false;
};

}  // namespace

EnclosedProgram enclose(const Program& program, const Fusion& fusion) {
  const BuiltInNames built_in;
  ProgramWalk walk(program, fusion);
  for (const Node& node : program.nodes) {
    try {
      walk.run(node);
    } catch (const InputError& error) {
      throw NoDerivedBound(fmt::format("{} has no bound here: {}", node.call.op, error.what()));
    }
  }
  EnclosedProgram enclosed{.first_vacuous = walk.first_vacuous,
                           .allows_stores = walk.allows_stores};
  for (const Wire& output : program.outputs) enclosed.outputs.push_back(walk.read_output(output));
  return enclosed;
}

}  // namespace opsieve
