// Describes findings to the Python package, whose adapters write their repros.
// python/opsieve/adapters/finding.py is the other side.
#include <fmt/core.h>

#include <map>

#include "core/io/json.h"
#include "devices/pickle.h"
#include "devices/python.h"

#include "ops/outputs.h"
#include "ops/selection/selecting.h"
#include "oracles/judge.h"
#include "reports/repro.h"

namespace opsieve {
namespace {

// Elements of a buffer, as pairs of a literal and how often it repeats.
Json runs_json(const Staged& staged, const Placed& tensor, int64_t first, int64_t count) {
  constexpr size_t kFewRuns = 16;  // a script can build such a tensor at any size
  const View view = staged.view({{.dtype = tensor.dtype, .offset = first}, tensor.buffer});
  std::vector<std::pair<Number, int64_t>> runs;
  for (int64_t i = 0; i < count; ++i) {
    const Number value = load(view.dtype, view.address(i));
    if (runs.empty() || runs.back().first != value) runs.emplace_back(value, 0);
    ++runs.back().second;
    if (count > kMaxValuesInRepro && runs.size() > kFewRuns) throw TooLargeToList{};
  }
  Json json = Json::array();
  for (const auto& [value, repeats] : runs)
    json.push_back(Json::array({to_python(value, view.dtype), repeats}));
  return json;
}

Json buffers_json(const Staged& staged) {
  std::vector<Placed> tensors = staged.call.out;
  for (const auto* operands : {&staged.call.inputs, &staged.call.grad_outputs}) {
    for (const Operand& input : *operands) {
      if (const auto* tensor = std::get_if<Placed>(&input)) tensors.push_back(*tensor);
    }
  }
  std::vector<Json> buffers(staged.call.buffers.size());
  for (const Placed& tensor : tensors) {
    if (!buffers[tensor.buffer].is_null()) continue;
    const int64_t guard = kGuardBytes / size_of(tensor.dtype);
    const int64_t count = staged.call.buffers[tensor.buffer].size / size_of(tensor.dtype);
    // Apart, since g++ 12 destroys a nested aggregate twice when a later initializer throws.
    Json elements = runs_json(staged, tensor, 0, count);
    buffers[tensor.buffer] = {{"front", runs_json(staged, tensor, -guard, guard)},
                              {"elements", std::move(elements)},
                              {"back", runs_json(staged, tensor, count, guard)}};
  }
  return buffers;
}

Json invocation_json(const Case& c, const Kernels& kernels) {
  constexpr int64_t kSerialElements = 4096;  // too few for an elementwise kernel to split
  const Operator& op = find_operator(c.op);
  const Staged staged = stage(c, kernels);
  const bool combines = op.family != Family::Elementwise && op.family != Family::Movement;
  const auto multiplies = [](const Case& call) {
    return find_operator(call.op).family == Family::Contraction || find_operator(call.op).own;
  };
  const std::string call = pickled({&staged, 1}, {0});
  Json buffers = buffers_json(staged);
  Json scratch = Json::array();
  for (const Placed& tensor : staged.scratch) scratch.push_back(tensor.buffer);
  return {{"call", std::vector<uint8_t>(call.begin(), call.end())},
          {"buffers", std::move(buffers)},
          {"results", result_names(c)},
          {"updated", updated_inputs(c, op.plan(c))},
          {"scratch", std::move(scratch)},
          {"is_own", op.own != nullptr},
          {"returns_list", op.returns_list},
          {"may_run_in_parallel", combines || staged.elements > kSerialElements},
          {"may_multiply_matrices", multiplies(c) || std::ranges::any_of(c.steps, multiplies)}};
}

Json element_json(const Case& c, const Verdict& verdict) {
  const auto exact = [](Wide x) { return to_python(Number::of_float(static_cast<double>(x))); };
  const WrongElement& wrong = *verdict.tally.first;
  const ResultType& type = verdict.results[wrong.output];
  Json json{{"tensor", output_names(c)[wrong.output]},
            {"coordinates", coordinates_of(wrong.index, type.shape)},
            {"got", to_python(wrong.got)},
            {"got_text", to_text(wrong.got, type.dtype)},
            {"accepted_alone", wrong.accepted.contains(wrong.got)},
            {"integers", wrong.accepted.integers},
            {"intervals", Json::array()},
            {"complex_bounds", Json::array()},
            {"nan", wrong.accepted.nan}};
  for (const auto [lo, hi] : wrong.accepted.intervals)
    json["intervals"].push_back(Names{exact(lo), exact(hi)});
  for (const ComplexBound& bound : wrong.accepted.complex_bounds) {
    const Number centre = Number::of_complex(static_cast<double>(bound.centre.real()),
                                             static_cast<double>(bound.centre.imag()));
    json["complex_bounds"].push_back(Names{to_python(centre), exact(bound.radius)});
  }
  return json;
}

// What the repro must assert: a key of CHECKS in adapters/repro_checks.py.
std::string check_for(const Case& c, const Verdict& verdict) {
  static const std::map<std::string, std::string> by_manner{{"the wrong type", "readable"},
                                                            {"another tensor", "destination"},
                                                            {"aliases an input", "no_alias"},
                                                            {"a copy for a view", "alias"}};
  if (!verdict.aliased.empty()) return verdict.manner == "a copy for a view" ? "shared" : "apart";
  switch (verdict.symptom()) {
    case Kind::Compile: return "returns";
    case Kind::Crash: return "survives";
    case Kind::Hang: return "finishes";
    case Kind::Memory: return verdict.retired ? "survives" : "memory";
    case Kind::Meta:
      return by_manner.contains(verdict.manner) ? by_manner.at(verdict.manner) : "types";
    case Kind::Error: return verdict.invalid ? "raises" : "returns";
    default:
      return find_operator(c.op).family == Family::Selection && !c.is_gradient() &&
                     !Selecting(c).stable
                 ? "selection"
                 : "element";
  }
}

// A NaN from ordinary values may come from beside an operand. In 8 bits it is an overflow.
bool may_have_read_poison(const Case& c, const Verdict& verdict) {
  return verdict.kind == Kind::Value && verdict.tally.first && !c.is_program() &&
         std::isnan(verdict.tally.first->got.re) &&
         std::ranges::none_of(c.tensors(), is_float8, &Tensor::dtype);
}

Json failure_json(const Confirmed& example) {
  const auto& [c, verdict] = static_cast<const Failure&>(example);
  const std::string check = check_for(c, verdict);
  Json json{{"check", check},
            {"observed", printable(verdict.observed, 200)},
            {"expected", verdict.expected},
            {"wording", verdict.wording},
            {"aliased", verdict.aliased},
            // Without guard pages, it takes many stray writes to break the heap.
            {"flaky", example.flaky || c.options.flag(kGuardPages, false)},
            {"guarded", check == "memory" || may_have_read_poison(c, verdict)},
            {"types", Json::array()}};
  for (const auto& [dtype, shape] : verdict.results)
    json["types"].push_back({{"dtype", name(dtype)}, {"shape", shape}});
  if (verdict.symptom() == Kind::Value) json["element"] = element_json(c, verdict);
  if (check == "selection") {
    const Selecting selecting(c);
    json["selection"] = {{"dim", selecting.dim},
                         {"largest", selecting.largest},
                         {"sorted", selecting.sorted},
                         {"takes_count", c.args.find("k") != nullptr}};
  }
  return json;
}

std::string described_for_repro(const Finding& finding) {
  const DeviceSpec& device = finding.device;
  Json calls = Json::array();
  for (const Case& earlier : finding.example.c.before)
    calls.push_back(invocation_json(earlier, finding.kernels));
  calls.push_back(invocation_json(finding.example.c, finding.kernels));
  const Json json{
      {"framework", device.framework()},
      {"hardware", device.hardware()},
      {"backend", device.compile_backend()},
      {"description", printable(finding.device_description)},
      {"impl", device.impl.empty() ? "" : std::filesystem::absolute(device.impl).string()},
      {"preamble", finding.kernels.empty() ? "" : finding.kernels[0].preamble},
      {"calls", std::move(calls)},
      {"failure", failure_json(finding.example)}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

void write_python_repros(std::vector<Finding>& findings, const Deadline& deadline) {
  std::vector<Finding*> asked;
  Names descriptions;
  for (Finding& finding : findings) {
    // The wrong element's bound is not that of other values.
    const bool lacks_values =
        finding.example.stored >= Stored::Ranges && finding.example.verdict.tally.first;
    if (!finding.device.is_python() || lacks_values) continue;
    try {
      descriptions.push_back(described_for_repro(finding));
      asked.push_back(&finding);
    } catch (const TooLargeToList&) {
      continue;
    }
  }
  if (asked.empty()) return;
  // The writers need no framework, so one interpreter serves the findings of all devices.
  const PythonOutput output = run_python(asked[0]->device.python, "opsieve.adapters.write_repros",
                                         "[" + join(descriptions, ",") + "]", deadline);
  for (size_t i = 0; i < asked.size(); ++i) {
    const Json answer = Json::parse(i < output.lines.size() ? output.lines[i] : "", nullptr, false);
    if (!answer.is_object()) {
      asked[i]->repro_error = output.ending;
    } else if (answer.contains("script")) {
      asked[i]->repro = {"repro.py", "python", answer["script"].get<std::string>()};
    } else {
      asked[i]->repro_error = answer.value("error", "");
    }
  }
}

}  // namespace opsieve
