#include "ops/program/dataflow.h"

#include <ranges>
#include <set>

#include "ops/operator.h"

namespace opsieve {
namespace {

Family family_of(const Node& node) { return find_operator(node.call.op).family; }

bool gives_probabilities(const std::string& op) {
  return op == "softmax" || op == "_safe_softmax" || op == "exp" || op == "softmax_backward";
}

// Whether the reference itself rounds the value to 16 bits.
bool is_rounded_to_half(const Dataflow::Source& source) {
  if (source.node == nullptr || !is_half(source.value->dtype)) return false;
  const auto is_cast = [&](const auto& wire) {
    return wire.second.dtype != source.value->dtype && wire.second.dtype != DType::Bool;
  };
  return !only_selects(source.name()) || std::ranges::any_of(source.node->wires, is_cast) ||
         source.name() == "to";
}

}  // namespace

bool only_selects(const std::string& op) {
  static const std::set<std::string> kSelecting{"abs",
                                                "all",
                                                "amax",
                                                "amin",
                                                "any",
                                                "ceil",
                                                "clamp",
                                                "eq",
                                                "floor",
                                                "ge",
                                                "gt",
                                                "isinf",
                                                "isnan",
                                                "le",
                                                "lt",
                                                "max",
                                                "masked_fill",
                                                "maximum",
                                                "min",
                                                "minimum",
                                                "ne",
                                                "neg",
                                                "relu",
                                                "round",
                                                "sign",
                                                "threshold",
                                                "to",
                                                "trunc",
                                                "where",
                                                "threshold_backward",
                                                "hardtanh_backward"};
  return kSelecting.contains(op);
}

Dataflow::Dataflow(const Program& program, std::optional<DType> half, Stores stores)
    : half_(half), stores_(std::move(stores)) {
  for (const Leaf& leaf : program.leaves) sources_.push_back({.value = &leaf, .leaf = &leaf});
  for (const Node& node : program.nodes) {
    for (const Value& result : node.results) sources_.push_back({.value = &result, .node = &node});
  }
  std::erase_if(sources_, [](const Source& source) { return numel(source.value->shape) == 0; });
  std::ranges::sort(sources_, {}, [](const Source& source) { return source.value->first; });
  for (const Node& node : program.nodes) look_forward(node);
  for (const Node& node : std::views::reverse(program.nodes)) look_back(node);
  for (const Wire& output : program.outputs)
    each_source(output, [](Source& source) { source.last_reader = nullptr; });
}

size_t Dataflow::source_of(int64_t element) const {
  const auto first_of = [](const Source& source) { return source.value->first; };
  return std::ranges::upper_bound(sources_, element, {}, first_of) - sources_.begin() - 1;
}

void Dataflow::each_source(const Wire& wire, auto visit) {
  int64_t first = 0;
  int64_t end = 0;
  for (const int64_t element : wire.elements) {
    if (element >= first && element < end) continue;
    Source& source = sources_[source_of(element)];
    first = source.value->first;
    end = first + numel(source.value->shape);
    visit(source);
  }
}

void Dataflow::look_forward(const Node& node) {
  const bool casts = node.call.op == "to" && !node.is_backward && is_half(node.results[0].dtype);
  const bool passes_on = family_of(node) == Family::Elementwise;
  const bool multiplies = family_of(node) == Family::Contraction;
  bool has_probabilities = gives_probabilities(node.call.op);
  bool is_weighted_sum = false;
  for (const auto& [input, wire] : node.wires) {
    each_source(wire, [&](Source& source) {
      source.last_reader = &node;
      if (casts) source.cast_to = node.results[0].dtype;
      has_probabilities |= passes_on && source.has_probabilities;
      is_weighted_sum |=
          (passes_on && source.is_weighted_sum) || (multiplies && source.has_probabilities);
    });
  }
  if (numel(node.results[0].shape) == 0) return;
  Source& result = sources_[source_of(node.results[0].first)];
  result.has_probabilities = has_probabilities;
  result.is_weighted_sum = is_weighted_sum;
}

void Dataflow::look_back(const Node& node) {
  if (!node.is_backward || numel(node.results[0].shape) == 0) return;
  const bool passes_on = family_of(node) == Family::Elementwise &&
                         sources_[source_of(node.results[0].first)].feeds_softmax_backward;
  if (!passes_on && node.call.op != "softmax_backward") return;
  for (const auto& [input, wire] : node.wires)
    each_source(wire, [](Source& source) { source.feeds_softmax_backward = true; });
}

bool Dataflow::is_declared(const Source& source) const {
  return half_ && !source.name().empty() &&
         (stores_.all || std::ranges::count(stores_.names, source.name()) > 0);
}

Dataflow::Roundings Dataflow::before_node(const Source& source, const Node& reader,
                                          size_t input) const {
  if (category(source.value->dtype) != Category::Float) return {};
  const int declared = is_declared(source) && !only_selects(reader.call.op) ? 1 : 0;
  // Fused attention takes Σ P·dP as Σ grad·result, with the result as it was stored. That is as if
  // a factor of dP had been rounded.
  const bool multiplies = half_ && family_of(reader) == Family::Contraction;
  const bool gives_dp = multiplies && reader.is_backward && input == 0 &&
                        numel(reader.results[0].shape) > 0 &&
                        sources_[source_of(reader.results[0].first)].feeds_softmax_backward;
  const int more = declared + (gives_dp ? 1 : 0);
  if (is_rounded_to_half(source)) return {source.value->dtype, 1 + more, more > 0};
  if (reader.is_backward && source.cast_to) return {*source.cast_to, 1 + more, true};
  // It also stores its probabilities, and the gradient of each head that shares a key.
  const bool adds_heads = half_ && reader.is_backward && reader.call.op == "sum";
  const bool in_attention =
      (multiplies && source.has_probabilities) || (adds_heads && source.is_weighted_sum);
  return {half_.value_or(DType::Float32), (in_attention ? 1 : 0) + more, in_attention || more > 0};
}

Dataflow::Roundings Dataflow::before_output(const Source& source, DType output) const {
  if (source.node == nullptr || category(source.value->dtype) != Category::Float) return {};
  const int declared = is_declared(source) ? 1 : 0;
  if (is_rounded_to_half(source))
    return {source.value->dtype, (source.value->dtype != output ? 1 : 0) + declared};
  return {half_.value_or(DType::Float32), declared};
}

}  // namespace opsieve
