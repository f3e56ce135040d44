#include "ops/program/trace.h"

#include <fmt/core.h>

#include "ops/gradient/saved.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

Value read_value(const Json& value) {
  return {parse_dtype(as_string(value.at("dtype"))), value.at("shape"),
          value.value("first", int64_t{0})};
}

void copy_from_trace(const Json& tensor, std::string_view data, std::span<std::byte> into) {
  const size_t at = tensor.at("at");
  if (at + into.size() > data.size()) throw std::out_of_range("a trace is cut short");
  std::ranges::copy(std::as_bytes(std::span(data).subspan(at, into.size())), into.begin());
}

// The numbers of its elements are listed, or are a strided view of consecutive ones.
Wire read_wire(const Json& operand, std::string_view data) {
  const Value type = read_value(operand);
  Wire wire{type.dtype, type.shape, std::vector<int64_t>(numel(type.shape))};
  if (operand.contains("at")) {
    copy_from_trace(operand, data, std::as_writable_bytes(std::span(wire.elements)));
    return wire;
  }
  const Shape strides = operand.at("strides");
  Cursor cursor(wire.shape, strides);
  for (int64_t& element : wire.elements) {
    element = type.first + cursor.offset();
    cursor.next();
  }
  return wire;
}

// Each tensor of the call has its operand's number for a storage, which a translation keeps.
Node wired(Case call, const Json& node, std::string_view data) {
  Node wired{.is_backward = node.at("backward")};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    Tensor* tensor = call.tensor(i);
    if (tensor == nullptr || tensor->storage.empty()) continue;
    Wire wire = read_wire(node.at("operands").at(std::stoul(tensor->storage)), data);
    if (std::ssize(wire.elements) != tensor->numel()) throw InputError("an operand has no place");
    wire.shape = tensor->shape;
    wired.wires[i] = std::move(wire);
    tensor->storage.clear();
  }
  wired.call = std::move(call);
  return wired;
}

// What ATen's kernel saves for the backward pass comes from an operator of its own.
void add_nodes(const Json& node, std::string_view data, Program& program) {
  const Case call = admit(from_aten(parse_case(as_string(node.at("case")), INT64_MAX)), INT64_MAX);
  const Operator& op = find_operator(call.op);
  const std::vector<Value> results = as_list(node.at("results"), read_value);
  const bool saves = !op.saves.empty() && results.size() > 1;
  program.nodes.emplace_back(wired(call, node, data))
      .results.assign(results.begin(), saves ? results.begin() + 1 : results.end());
  if (!saves || numel(results[1].shape) == 0) return;
  program.nodes.emplace_back(wired(with_same_operands(find_operator(op.saves), call), node, data))
      .results.assign(results.begin() + 1, results.end());
}

}  // namespace

Leaf read_leaf(const Json& leaf, std::string_view data) {
  const Value type = read_value(leaf);
  Packed values(type.dtype, numel(type.shape));
  copy_from_trace(leaf, data, values.bytes);
  return {type, std::move(values), leaf.value("input", "")};
}

Program read_trace(const Json& trace, std::string_view data) {
  const BuiltInNames built_in;
  Program program;
  for (const Json& leaf : trace.at("leaves")) program.leaves.push_back(read_leaf(leaf, data));
  for (const Json& node : trace.at("nodes")) {
    try {
      add_nodes(node, data, program);
    } catch (const InputError&) {
      throw NoDerivedBound(fmt::format("there is no oracle for {}", as_string(node["name"])));
    }
  }
  for (const Json& output : trace.at("outputs")) program.outputs.push_back(read_wire(output, data));
  return program;
}

}  // namespace opsieve
