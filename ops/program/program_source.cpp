#include "ops/program/program_source.h"

#include <fmt/core.h>

#include <cctype>

#include "ops/geometry/rows.h"
#include "ops/program/steps.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

// Replaces each variable that has a new name. An attribute, a keyword or a string is none.
std::string renamed(const std::string& text, const std::map<std::string, std::string>& names) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string result;
  for (auto at = text.begin(); at != text.end();) {
    const auto end = is_word(*at) ? std::find_if_not(at, text.end(), is_word) : at + 1;
    const std::string word(at, end);
    const bool is_variable = !result.ends_with('.') && !result.ends_with('"') &&
                             (end == text.end() || *end != '=') && names.contains(word);
    result += is_variable ? names.at(word) : word;
    at = end;
  }
  return result;
}

std::string subscript(const Case& call, const std::string& index) {
  Names indices(dim_of(call), ":");
  if (indices.size() > 1 && std::ssize(indices) + 1 == call.tensor(0)->rank()) indices = {"..."};
  indices.push_back(index);
  return "a[" + join(indices, ", ") + "]";
}

// As people write it.
std::string pytorch_step(const Case& call) {
  const auto text_of = [&](const char* name) {
    return call.args.get<Number>(name) != nullptr ? to_text(arg_of(call, name)) : "";
  };
  if (call.op == "select") return subscript(call, text_of("index"));
  if (call.op != "slice") return call_text(call);
  const std::string step = integer_of(call, "step") == 1 ? "" : ":" + text_of("step");
  return subscript(call, text_of("start") + ":" + text_of("end") + step);
}

std::string pytorch_constant(const Case& call, size_t input) {
  const std::string text = to_python(*call.number(input));
  const bool is_base = input == 0 && call.op == "pow" && text.starts_with('-');
  return is_base ? "(" + text + ")" : text;
}

bool is_read(const Case& c, Ref value) {
  const auto reads = [&](const Case& step) {
    return std::ranges::any_of(step.reads, [&](const auto& read) { return read.second == value; });
  };
  return std::ranges::count(c.returns, value) > 0 || std::ranges::any_of(c.steps, reads);
}

std::string statement(const Case& c, const StepTypes& types, int number, const Dialect& dialect) {
  const Case& step = c.steps[number];
  Case call = types.call_of(step);
  if (step.form == Form::InPlace) call.spelling = Spelling::Function;  // += has no value
  std::map<std::string, std::string> names;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.reads.contains(i)) names[input_name(i)] = name_of(step.reads.at(i));
    if (step.number(i) != nullptr) names[input_name(i)] = dialect.constant(call, i);
  }
  std::string value = renamed(dialect.call(call), names);
  if (step.form == Form::InPlace && !is_read(c, {number, 0})) return value;
  Names results;
  for (int i = 0; i < types.results_of(number); ++i) results.push_back(name_of({number, i}));
  const std::string left = join(results, ", ");
  return (find_operator(step.op).returns_list ? "[" + left + "]" : left) + " = " + value;
}

std::string function_text(const Case& c, const Names& body) {
  Names parameters;
  for (size_t i = 0; i < c.arity(); ++i) parameters.push_back(input_name(i));
  return fmt::format("def program({}):\n    {}", join(parameters, ", "), join(body, "\n    "));
}

}  // namespace

const Dialect& pytorch_dialect() {
  static const Dialect dialect{pytorch_step, pytorch_constant};
  return dialect;
}

std::string program_source(const Case& c, const Dialect& dialect) {
  const StepTypes types = StepTypes::of_all(c);
  Names body;
  body.reserve(c.steps.size() + 1);
  for (int i = 0; i < std::ssize(c.steps); ++i) body.push_back(statement(c, types, i, dialect));
  Names returned;
  for (const Ref ref : c.returns) returned.push_back(name_of(ref));
  body.push_back("return [" + join(returned, ", ") + "]");
  return function_text(c, body);
}

std::string source_with_operands(const Case& c) {
  const StepTypes types = StepTypes::of_all(c);
  Names body{"seen = []"};
  for (int i = 0; i < std::ssize(c.steps); ++i) {
    for (const auto& [input, ref] : c.steps[i].reads) {
      if (!types.of(ref).is_number)
        body.push_back(fmt::format("seen.append(({0}.clone(), {0}.stride()))", name_of(ref)));
    }
    body.push_back(statement(c, types, i, pytorch_dialect()));
  }
  body.emplace_back("return seen");
  return function_text(c, body);
}

}  // namespace opsieve
