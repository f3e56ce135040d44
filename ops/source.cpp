#include "ops/source.h"

#include <fmt/args.h>

#include "ops/signature.h"

namespace opsieve {

std::string filled_in(const std::string& pattern, const Case& c) {
  const Operator& op = find_operator(c.op);
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  const auto put = [&](const char* name, const std::string& text) {
    values.push_back(fmt::arg(name, text));
  };
  Names inputs;
  for (size_t i = 0; i < c.inputs.size(); ++i) inputs.push_back(c.has(i) ? input_name(i) : "None");
  inputs = group_lists(inputs, c.lists);
  for (size_t i = 0; i < op.slots.size(); ++i) put(op.slots[i].name.c_str(), inputs[i]);
  for (const Param& param : op.params)
    put(param.name.c_str(), param.kind->torch_text(arg_of(c, param.name)));
  put("_", c.form == Form::InPlace ? "_" : "");
  if (op.has_out) put("out", c.out.empty() ? "" : ", out=out");
  return fmt::vformat(pattern, values);
}

std::function<std::string(const Case&)> spelled_with_method(const std::string& arguments) {
  return [=](const Case& c) {
    const std::string out = c.out.empty() ? ")" : ", out=out)";
    return filled_in(c.form == Form::InPlace ? "a." + c.op + "_(" + arguments + ")"
                                             : "torch." + c.op + "(a, " + arguments + out,
                     c);
  };
}

}  // namespace opsieve
