#include "oracles/signature.h"

#include <fmt/core.h>

#include <algorithm>

namespace opsieve {
namespace {

// What is expected of the argument if it is of the wrong type, else null.
const char* type_error(const Param& param, const Arg& arg) {
  const auto* number = std::get_if<Number>(&arg);
  const bool is_int = number != nullptr && number->kind == Category::Integer;
  const bool is_real = is_int || (number != nullptr && number->kind == Category::Float);
  const bool is_none = std::holds_alternative<None>(arg);
  switch (param.role) {
    case Role::Flag:
      return number != nullptr && number->kind == Category::Bool ? nullptr : "true or false";
    case Role::Choice:
      return is_none || std::holds_alternative<std::string>(arg) ? nullptr : "a string or null";
    case Role::Dims: return number == nullptr || is_int ? nullptr : "dimensions";
    case Role::Correction: return is_real || is_none ? nullptr : "a number";
    case Role::Real: return is_real ? nullptr : "a number";
    default: return is_int ? nullptr : "an integer";
  }
}

std::string args_error(const Operator& op, const Case& c) {
  for (const auto& [name, value] : c.args) {
    const Param* param = op.param(name);
    if (param == nullptr) {
      Names names;
      for (const Param& known : op.params) names.push_back(known.name);
      return "args: " + unknown("argument of " + op.name, name, names);
    }
    if (const char* expected = type_error(*param, value)) {
      return fmt::format("args: {}: expected {}, not {}", name, expected, to_text(value));
    }
  }
  for (const Param& param : op.params) {
    if (param.required && c.args.find(param.name) == nullptr) {
      return fmt::format("args: {} needs '{}'", op.name, param.name);
    }
  }
  return {};
}

const Symbol* symbol_for(const Operator& op, const Case& c) {
  const auto found = std::ranges::find_if(op.symbols, [&](const Symbol& symbol) {
    return std::ranges::all_of(op.params, [&](const Param& param) {
      const auto value_in = [&](const Args& args) {
        return args.find(param.name) != nullptr ? *args.find(param.name) : param.fallback;
      };
      return value_in(symbol.args) == value_in(c.args);
    });
  });
  return found == op.symbols.end() ? nullptr : &*found;
}

std::string form_error(const Operator& op, const Case& c) {
  if ((c.form == Form::InPlace && !op.has_in_place) || (c.form == Form::Out && !op.has_out)) {
    return fmt::format("call: {} has no {} form", op.name, name(c.form));
  }
  if (c.out.size() != (c.form == Form::Out ? op.results.size() : 0)) {
    return fmt::format("out: {} takes {}", op.name, counted(std::ssize(op.results), "tensor"));
  }
  if ((c.spelling == Spelling::Alias && op.alias.empty()) ||
      (c.spelling == Spelling::Method && !op.has_method) ||
      (c.spelling == Spelling::Operator && symbol_for(op, c) == nullptr)) {
    return fmt::format("spelling: this call of {} has no {}", op.name, name(c.spelling));
  }
  if (c.form == Form::Out && c.spelling >= Spelling::Method) {
    return "spelling: only a function takes out";
  }
  if ((c.form == Form::InPlace || c.spelling == Spelling::Method) && c.tensor(0) == nullptr) {
    return "inputs: a method or in-place call needs a tensor first";
  }
  return {};
}

// People type "Floor", 2.0 for a count, and 0 for false.
Arg as_meant(const Param& param, Arg arg) {
  if (const auto* text = std::get_if<std::string>(&arg);
      text != nullptr && param.role != Role::Dims) {
    std::string plain = lower(*text);
    if (std::ranges::count(param.choices, Arg(plain)) > 0) return plain;
    if (plain == "none") return None{};
    if (const auto special = parse_non_finite(plain); special && param.role != Role::Choice) {
      return Number::of_float(*special);
    }
  }
  const auto* number = std::get_if<Number>(&arg);
  if (number == nullptr || number->kind == Category::Bool) return arg;
  const double real = number->real();
  if (param.role == Role::Flag && (real == 0 || real == 1)) return Number::of_bool(real == 1);
  const bool counts = param.role != Role::Real && param.role != Role::Correction;
  if (counts && number->kind == Category::Float && real == std::trunc(real) &&
      std::abs(real) < 0x1p53) {
    return Number::of_int(static_cast<int64_t>(real));
  }
  return arg;
}

void check_total_size(const Case& c, int64_t memory_limit) {
  Wide frame = 1;
  for (const int64_t size : frame_of(c)) frame *= std::max<int64_t>(size, 1);
  if (frame > 0x1p58) throw InputError("inputs: the size of the result overflows");
  Wide bytes = 0;
  for (const Tensor* t : c.tensors()) {
    const int64_t blocked =
        t->blocked() ? numel(BlockedLayout(t->format, t->shape, t->dtype).storage_shape()) : 0;
    bytes += Wide(std::max({t->extent(), t->numel(), blocked})) * size_of(t->dtype);
  }
  for (const ResultType& result : find_operator(c.op).plan(c).results) {
    bytes += Wide(numel(result.shape)) * size_of(result.dtype);
  }
  check_memory("with its results, the case", bytes, memory_limit);
}

std::string callee_of(const Operator& op, const Case& c) {
  const bool in_place = c.form == Form::InPlace;
  if (c.spelling == Spelling::Operator) return symbol_for(op, c)->text + (in_place ? "=" : "");
  return (c.spelling == Spelling::Alias ? op.alias : op.name) + (in_place ? "_" : "");
}

int count_positional(const Operator& op, const Case& c) {
  int count = 0;
  for (auto arg = c.args.begin(); c.positional && arg != c.args.end(); ++arg, ++count) {
    if (arg->name != op.params[count].name || op.params[count].keyword_only) break;
  }
  return count;
}

}  // namespace

std::string signature_error(const Case& c) {
  const Operator& op = find_operator(c.op);
  if (std::ssize(c.inputs) != op.arity) {
    return fmt::format("inputs: {} takes {}, not {}", op.name, op.arity, c.inputs.size());
  }
  if (c.input_tensors().empty()) return "inputs: at least one must be a tensor";
  for (std::string error : {args_error(op, c), form_error(op, c), layout_error(c)}) {
    if (!error.empty()) return error;
  }
  return {};
}

void order_args(Case& c) {
  Args ordered;
  for (const Param& param : find_operator(c.op).params) {
    if (const Arg* arg = c.args.find(param.name)) ordered.set(param.name, *arg);
  }
  c.args = std::move(ordered);
}

Case admit(Case c, int64_t memory_limit) {
  const Operator& op = *reading("op", [&] { return &find_operator(c.op); });
  if (c.spelling == Spelling::Function && !op.alias.empty() && lower(c.op).ends_with(op.alias)) {
    c.spelling = Spelling::Alias;
  }
  c.op = op.name;
  for (const Param& param : op.params) {
    if (const Arg* arg = c.args.find(param.name)) c.args.set(param.name, as_meant(param, *arg));
  }
  if (const std::string error = signature_error(c); !error.empty()) throw InputError(error);
  order_args(c);
  check_total_size(c, memory_limit);
  for (Case& earlier : c.before) {
    earlier = reading("before", [&] { return admit(std::move(earlier), memory_limit); });
  }
  return c;
}

Case load_case(const Path& path, int64_t memory_limit) {
  return reading(path.string(), [&] {
    // Parsed, a listed value takes up to 32 times the room of its text.
    const int64_t max_bytes = std::max<int64_t>(memory_limit / 32, 1 << 16);
    return admit(parse_case(read_text(path, max_bytes), memory_limit), memory_limit);
  });
}

Staged stage(const Case& c) {
  const Operator& op = find_operator(c.op);
  Staged staged(c);
  staged.call.callee = callee_of(op, c);
  staged.call.positional = count_positional(op, c);
  if (op.derive) op.derive(c, staged);
  return staged;
}

std::string input_name(size_t index) { return {static_cast<char>('a' + index)}; }

std::string out_name(const Case& c, size_t index) {
  return c.out.size() == 1 ? "out" : fmt::format("out{}", index);
}

std::string call_text(const Case& c) {
  const Operator& op = find_operator(c.op);
  const std::string callee = callee_of(op, c);
  Names parts;
  for (size_t i = 0; i < c.inputs.size(); ++i) parts.push_back(input_name(i));
  if (c.spelling == Spelling::Operator) return join(parts, " " + callee + " ");

  int by_position = count_positional(op, c);
  for (const auto& [name, value] : c.args) {
    parts.push_back((by_position-- > 0 ? "" : name + "=") + to_text(value));
  }
  Names out;
  for (size_t i = 0; i < c.out.size(); ++i) out.push_back(out_name(c, i));
  if (!out.empty()) parts.push_back(out.size() == 1 ? "out=out" : "out=(" + join(out, ", ") + ")");
  if (c.form == Form::InPlace || c.spelling == Spelling::Method) {
    return fmt::format("a.{}({})", callee, join({parts.begin() + 1, parts.end()}, ", "));
  }
  const std::string function = c.spelling == Spelling::Alias ? "torch." + callee : op.function;
  return fmt::format("{}({})", function, join(parts, ", "));
}

}  // namespace opsieve
