#include "oracles/reference_report.h"

#include "core/value_class.h"
#include "ops/own/own_operator.h"
#include "ops/program/steps.h"
#include "ops/program/trace.h"
#include "oracles/judge.h"

namespace opsieve {
namespace {

Json heading_of(std::string_view report) {
  return Json::parse(report.substr(0, report.find('\n')));
}

EnclosedTensor read_measured(const Json& output, std::string_view data) {
  const Leaf own = read_leaf(output.at("own"), data);
  const Leaf truths = read_leaf(output.at("truth"), data);
  const Leaf tolerances = read_leaf(output.at("tolerance"), data);
  EnclosedTensor expected{own.dtype, own.shape};
  for (int64_t i = 0; i < own.values.size(); ++i) {
    const Wide truth = (is_integral(own.dtype) ? own : truths).values.at(i).wide();
    const Wide tolerance = tolerances.values.at(i).wide();
    const bool is_open =
        !std::isfinite(truth + tolerance) || (is_integral(own.dtype) && tolerance > 0);
    expected.elements.push_back(is_open ? unbounded(truth)
                                        : Enclosure{.truth = truth,
                                                    .lo = truth - tolerance,
                                                    .hi = truth + tolerance,
                                                    .either_zero = true});
  }
  return expected;
}

// A program's is the narrowest float among its values.
DType dtype_of_data(const Case& c) {
  if (!c.is_program()) return data_tensors(c).front()->dtype;
  ResultTypes types = StepTypes::of_all(c).results();
  for (const Tensor* input : c.input_tensors()) types.push_back({input->dtype});
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float32}) {
    if (std::ranges::count(types, dtype, &ResultType::dtype) > 0) return dtype;
  }
  return DType::Float64;
}

Fusion fusion_of(const Case& c, const Profile& profile, bool flushes) {
  const DType dtype = dtype_of_data(c);
  const Accuracy own = profile.accuracy(c.op, dtype);
  const auto accuracy = [=, &c, &profile](Case call, DType common) {
    call.options = c.options;
    Accuracy step = accuracy_for(call, common, profile);
    step.ulps = std::max(step.ulps, own.ulps);
    step.function_ulps = std::max(step.function_ulps, own.function_ulps);
    step.flush_subnormals |= flushes || own.flush_subnormals;
    step.sampling.terms = 0x1p60;  // a next step needs every element
    return step;
  };
  return {.accuracy = accuracy,
          .working = dtype == DType::Float64 ? dtype : DType::Float32,
          .half = is_half(dtype) ? std::optional(dtype) : std::nullopt,
          .keeps_dtypes = c.is_program()};
}

}  // namespace

std::string autotuned_configuration(std::string_view report) {
  // It comes first, so that a trace need not be parsed for it.
  return report.starts_with(R"({"autotune")") ? printable(as_string(heading_of(report)["autotune"]))
                                              : "";
}

ReferenceReport::ReferenceReport(const Case& c, std::string_view report, const Profile& profile,
                                 bool flushes)
    : c_(c), fusion_(fusion_of(c, profile, flushes)) {
  const Json heading = heading_of(report);
  const std::string_view data = report.substr(report.find('\n') + 1);
  if (heading.contains("measured")) {
    why_measured_ = printable(as_string(heading["measured"]));
    for (const Json& output : heading.at("outputs"))
      enclosed_.outputs.push_back(read_measured(output, data));
    return;
  }
  program_ = read_trace(heading, data);
  if (c.is_program()) {
    aliases_ = {heading.value("aliases", Shape{}), heading.value("eager_aliases", Shape{})};
    signals_ = heading.value("signals", Names{});
    enclosed_ = enclose(program_, fusion_);
    return;
  }
  for (const Json& own : heading.at("own")) own_.push_back(read_leaf(own, data));
  enclosed_ = enclosed_with(find_operator(c.op).own->stores);
}

// A kernel may be as inexact as PyTorch has been in running the reference. A NaN that the reference
// makes, as in a row that is all masked, is no part of the function.
EnclosedProgram ReferenceReport::enclosed_with(const Stores& stores) const {
  Fusion fusion = fusion_;
  fusion.stores = stores;
  EnclosedProgram enclosed = enclose(program_, fusion);
  const bool has_nan = ValueClasses(c_).has(ValueClass::Nan);
  for (size_t output = 0; output < own_.size(); ++output) {
    for (int64_t i = 0; Enclosure & x : enclosed.outputs[output].elements) {
      const Enclosure own{own_[output].values.at(i++).wide()};
      x = std::isnan(x.truth) && !has_nan ? unbounded(NAN) : hull(x, own);
    }
  }
  return enclosed;
}

std::string ReferenceReport::stores_that_explain(
    const std::function<bool(const std::vector<EnclosedTensor>&)>& passes) const {
  constexpr int64_t kMostElements = 1 << 18;  // each try bounds the whole program again
  int64_t elements = 0;
  Names names = find_operator(c_.op).own->stores.names;
  const int64_t declared = std::ssize(names);
  const auto add = [&](const std::string& name) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const Leaf& leaf : program_.leaves) add(leaf.input);
  for (const Node& node : program_.nodes) {
    elements += numel(node.results[0].shape);
    add(node.call.op);
  }
  const auto explains = [&](const Names& stored) {
    return passes(enclosed_with({.names = stored}).outputs);
  };
  if (why_measured_ || !fusion_.half || elements > kMostElements || !explains(names)) return {};
  // An earlier value allows more, since its error goes through more steps. So those go first.
  for (const std::string& name : Names(names.begin() + declared, names.end())) {
    Names fewer = names;
    std::erase(fewer, name);
    if (explains(fewer)) names = fewer;
  }
  return to_text(Arg(names));
}

}  // namespace opsieve
