#include "audit/observed_call.h"

#include <fmt/core.h>

#include "audit/region.h"
#include "core/io/json.h"
#include "ops/signature.h"
#include "oracles/judge.h"

namespace opsieve {
namespace {

// The hook keeps to --memory-limit.
constexpr int64_t kAnySize = INT64_MAX;

Origin read_origin(const Json& json) {
  const Json& site = json.at("site");
  Origin origin{.aten = json.at("name"),
                .file = site.at("file"),
                .line = site.at("line"),
                .code = site.at("code"),
                .module = site.at("module"),
                .module_type = site.at("module_type"),
                .phase = json.at("phase"),
                .step = json.at("step"),
                .time = json.at("time")};
  optional(json, "rank", origin.rank, as_integer);
  optional(json, "worker", origin.worker, as_integer);
  return origin;
}

// `type` has the dtype and the shape, and `place` says where the elements are.
std::optional<View> read_view(const Json& type, const Json& place,
                              std::span<const std::byte> memory) {
  if (place.is_null()) return std::nullopt;
  View view{parse_dtype(as_string(type.at("dtype"))), type.at("shape"), place.at("strides")};
  const size_t at = place.at("at");
  const size_t size = span_of(view.shape, view.strides) * size_of(view.dtype);
  if (size > 0 && at + size > memory.size()) throw InputError("a tensor is cut short");
  view.data = size > 0 ? &memory[at] : memory.data();
  return view;
}

// "float32[2, 3], other=65536"
std::string operands_text(const Case& aten) {
  constexpr size_t kShown = 6;  // of the tensors and listed numbers
  Names parts;
  for (size_t i = 0; i < std::min(aten.inputs.size(), kShown); ++i) {
    const Tensor* tensor = aten.tensor(i);
    if (aten.number(i) != nullptr) parts.push_back(to_text(*aten.number(i)));
    if (tensor == nullptr) continue;
    parts.push_back(type_text(tensor->dtype, tensor->shape) +
                    (tensor->contiguous() ? "" : " with strides " + to_text(tensor->strides)));
  }
  if (aten.inputs.size() > kShown) parts.emplace_back("...");
  for (const auto& [name, value] : aten.args) parts.push_back(name + "=" + to_text(value));
  return join(parts, ", ");
}

void read_tensors(const Json& json, std::span<const std::byte> memory, ObservedCall& call) {
  const Json none;
  const bool has_ended = json.contains("after");
  for (const Json& operand : json["call"].at("operands")) {
    const Json& after = has_ended ? json["after"].at("operands").at(call.operands.size()) : none;
    call.operands.push_back({read_view(operand, call.has_values ? operand["before"] : none, memory),
                             read_view(operand, after, memory), operand.at("written"),
                             operand.at("address")});
  }
  for (const Json& result : has_ended ? json["after"].at("results") : none)
    call.results.push_back(read_view(result, result, memory));
}

// A translation may read a single number, such as a learning rate, from its tensor.
Case translated(Case aten, const std::vector<ObservedOperand>& operands) {
  for (Tensor* tensor : aten.tensors()) {
    const std::optional<View>& values = operands.at(std::stoul(tensor->storage)).before;
    if (values && values->numel() == 1) tensor->contents = {values->at(0)};
  }
  return admit(from_aten(aten), kAnySize);
}

}  // namespace

ObservedCall::ObservedCall(std::string_view text, std::span<const std::byte> memory,
                           const std::string& python) {
  const Json json = Json::parse(text);
  origin = read_origin(json);
  signature = json.value("signature", uint64_t{0});
  const Json& call = json.at("call");
  if (call.is_null()) {
    if (const Json after = json.value("after", Json()); !after.is_null())
      unjudged = {origin, after.at("had_infinity"), after.at("made_nan"), NonFinite::Cause::Unknown,
                  after.at("why")};
    return;
  }
  device = {"torch:" + as_string(call.at("device")), python};
  has_values = json.contains("after") || json.contains("stored");
  is_first = json.contains("after") && json["after"].at("first");
  worst_number = call.value("worst_number", 0);
  is_shared = call.value("is_shared", false);
  may_cast = call.value("may_cast", false);
  try {
    read_tensors(json, memory, *this);
    const Case aten = parse_case(as_string(call.at("case")), kAnySize);
    origin.operands = operands_text(aten);
    if (call.contains("steps")) {
      const std::string backend = call.at("backend");
      device.name = (backend == "inductor" ? "" : "compile:") + backend + ":" + device.hardware();
      c = with_graph(aten, call["steps"], call.at("returns"));
      return;
    }
    c = translated(aten, operands);
    is_functional = aten.op.ends_with("_functional") || c->form > aten.form;
  } catch (const NoSuchOperator&) {
    why_not = kNoOracle + std::string("the operator has none yet");
  } catch (const InputError& error) {
    why_not = kNoOracle + printable(error.what(), 200);
  }
}

const ObservedOperand* ObservedCall::operand(size_t input) const {
  const Tensor* tensor = c->tensor(input);
  if (tensor == nullptr || tensor->storage.empty()) return nullptr;
  return &operands.at(std::stoul(tensor->storage));
}

}  // namespace opsieve
