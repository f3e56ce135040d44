#include "oracles/manifest.h"

#include <fmt/core.h>

#include "core/io/case_file.h"
#include "core/io/toml.h"
#include "ops/operator_names.h"
#include "ops/program/steps.h"
#include "ops/pytorch_rules.h"
#include "ops/signature.h"
#include "oracles/own_manifest.h"
#include "oracles/parameters.h"

namespace opsieve {
namespace {

// One value, or a list that is not empty.
template <typename Read>
auto one_or_more(Read read) {
  return [=](const Json& value) {
    expect(!value.is_array() || !value.empty(), "at least one", value);
    return as_list(value.is_array() ? value : Json::array({value}), read);
  };
}

auto integer_from(int64_t least, int64_t most) {
  return [=](const Json& value) {
    const int64_t number = as_integer(value);
    expect(number >= least && number <= most, fmt::format("{} to {}", least, most), value);
    return number;
  };
}

DType dtype_named(const Json& value) { return parse_dtype(as_string(value)); }

Args fixed_args(const Operator& op, const Json& object) {
  expect(object.is_object(), "arguments by name", object);
  Names names;
  for (const Param& param : op.params) names.push_back(param.name);
  Args args;
  for (const auto& item : object.items()) {
    const Param& param = op.params[choose("argument of " + op.name, item.key(), names)];
    reading(param.name, [&] {
      const Arg value = param.kind->read(param, as_arg(item.value()));
      if (const char* expected = type_error(param, value)) expect(false, expected, item.value());
      args.set(param.name, value);
    });
  }
  return args;
}

// What a kernel that names no dtypes got in release 1, where mm had no integers. If the operator
// has none of those, its kernel can only have been written for the newer ones.
DTypes unnamed_dtypes(const Operator& op) {
  if (op.name == "mm") return float_dtypes();
  return std::ranges::all_of(op.dtypes, is_float8) ? all_dtypes() : default_dtypes();
}

// Those in `dtypes`, and those that its arguments or its own declaration fix.
DTypes named_dtypes(const Operator& op, const Kernel& k) {
  DTypes named = k.dtypes;
  for (const auto& [name, value] : k.fixed) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && op.param(name)->kind->is_dtype) named.push_back(parse_dtype(*text));
  }
  for (const Slot& slot : op.slots) {
    if (op.family == Family::Own) named.insert(named.end(), slot.dtypes.begin(), slot.dtypes.end());
  }
  return named;
}

Contiguous as_contiguous(const Json& value) {
  expect(value.is_boolean() || value == "last", "True, False or \"last\"", value);
  return value == "last" ? Contiguous::LastDimension
         : value         ? Contiguous::Whole
                         : Contiguous::NotNeeded;
}

// The places of the operands that are named. `other` is a further name, with the place after
// theirs.
Shape slots_named(const Operator& op, const Json& value, const Names& other = {}) {
  Names names;
  for (const Slot& slot : op.slots) names.push_back(slot.name);
  names.insert(names.end(), other.begin(), other.end());
  return one_or_more([&](const Json& name) {
    const auto exact = std::ranges::find(names, as_string(name));
    return exact != names.end() ? exact - names.begin()
                                : static_cast<int64_t>(choose("input", as_string(name), names));
  })(value);
}

void read_grad(const Operator& op, const Json& value, Kernel& k) {
  if (value == false) return;
  if (!op.gradient)
    throw InputError(fmt::format("there is no oracle for the gradients of {}", op.name));
  if (!k.has(Form::Function)) throw InputError("a call in place or with `out` has no gradient");
  if (!value.is_boolean()) k.gradient_slots = slots_named(op, value);
  for (const int64_t slot : k.gradient_slots) {
    if (op.slots[slot].constant) throw InputError(op.slots[slot].name + " can have no gradient");
  }
  k.gradient_dtypes = k.dtypes;
  std::erase_if(k.gradient_dtypes,
                [](DType d) { return category(d) != Category::Float || is_float8(d); });
  if (k.gradient_dtypes.empty()) throw InputError("none of the dtypes has gradients");
}

void read_takes(const Operator& op, const Json& takes, Kernel& k) {
  expect_object(takes, {"dtypes", "ranks", "contiguous", "args", "max_elements", "broadcast",
                        "numbers", "mixed_dtypes", "empty", "finite", "subnormals", "invalid",
                        "formats", "calls", "grad", "overwrites"});
  k.dtypes = unnamed_dtypes(op);
  optional(takes, "dtypes", k.dtypes, one_or_more(dtype_named));
  optional(takes, "ranks", k.ranks, one_or_more(integer_from(0, 6)));
  optional(takes, "contiguous", k.contiguous, as_contiguous);
  optional(takes, "overwrites", k.overwritten_slots,
           [&](const Json& value) { return slots_named(op, value, {"grad"}); });
  k.overwrites_grad =
      erase_if(k.overwritten_slots, [&](int64_t slot) { return slot == std::ssize(op.slots); }) > 0;
  optional(takes, "args", k.fixed, [&](const Json& value) { return fixed_args(op, value); });
  optional(takes, "max_elements", k.max_elements, integer_from(1, INT64_MAX));
  optional(takes, "broadcast", k.broadcast, as_bool);
  if (!k.broadcast) k.numbers = false;
  optional(takes, "numbers", k.numbers, as_bool);
  optional(takes, "mixed_dtypes", k.mixed_dtypes, as_bool);
  optional(takes, "empty", k.empty, as_bool);
  optional(takes, "finite", k.finite, as_bool);
  optional(takes, "subnormals", k.subnormals, as_bool);
  optional(takes, "invalid", k.invalid, as_bool);
  optional(takes, "formats", k.formats, one_or_more([](const Json& value) {
             expect(std::ranges::count(kFormats, as_integer(value)) > 0, "3, 4 or 29", value);
             return as_integer(value);
           }));
  optional(takes, "calls", k.forms, one_or_more([](const Json& value) {
             return static_cast<Form>(choose("call", as_string(value), kFormNames));
           }));
  k.newer_dtypes = named_dtypes(op, k);
  const Names asked = takes.contains("dtypes") ? as_names(takes["dtypes"]) : Names{};
  std::erase_if(k.dtypes, [&](DType dtype) { return std::ranges::count(op.dtypes, dtype) == 0; });
  if (k.dtypes.empty())
    throw InputError(
        fmt::format("dtypes: there is no oracle for {} in {}", op.name, printable(join_or(asked))));
  const Param* cast = op.param("dtype");
  if (!k.mixed_dtypes && cast != nullptr && !cast->required && k.fixed.find(cast->name) == nullptr)
    k.fixed.set(cast->name, None{});
}

// The operators of release 1. Add no later one: users have stored cases and known issues under the
// plain name of an operator of their own that had it first.
bool is_reserved(const std::string& name) {
  static const Names kReserved = split(
      "abs add addmm all amax amin any argmax argmin avg_pool2d batch_norm bmm cat clamp clone "
      "conv2d copy_ cos cumsum div embedding eq erf exp floor_divide fmod gather ge gelu gt histc "
      "ifmr index_select layer_norm le log log_softmax logsumexp lt masked_fill max_pool2d maximum "
      "mean minimum mm mul ne neg nll_loss pad pow reciprocal relu remainder rms_norm round rsqrt "
      "scaled_dot_product_attention scatter_add sigmoid silu sin sinh softmax sort sqrt stack std "
      "std_mean sub sum tanh to topk tril triu var var_mean where",
      ' ');
  return std::ranges::count(kReserved, name) > 0;
}

// An operator of the user's own is named after its function, with own_ in front of a reserved
// name. With the name of any other built-in operator, it replaces that one in this process.
const Operator& declare_own(const Json& entry) {
  std::string name = lower(as_string(entry["function"]));
  if (is_reserved(name)) name = "own_" + name;
  const Operator* same = operator_named(name);
  if (same != nullptr && same->family == Family::Own) return *same;  // each job's worker sends it
  return add_operator(read_own_operator(name, entry));
}

// It gets each of its arguments, and each input may have a layout of its own.
void bind_own(const Operator& op, const Json& entry, Kernel& k) {
  for (const Param& param : op.params) k.named.push_back(param.name);
  for (size_t slot = 0; slot < op.slots.size(); ++slot) {
    const Json& input = entry["inputs"][slot];
    if (input.contains("contiguous"))
      k.contiguous_slots[slot] = required(input, "contiguous", as_contiguous);
  }
}

Parameters read_parameters(const Json& entry) {
  const auto read = [](const Json& p) {
    return Parameter{as_string(p["name"]), as_bool(p["positional"]), as_bool(p["required"])};
  };
  return {as_list(entry["parameters"], read), as_bool(entry["varargs"]), as_bool(entry["varkw"])};
}

// Nothing for a function that is neither declared a kernel nor named after an operator.
std::optional<Kernel> read_kernel(const Json& entry) {
  Kernel k{.function = as_string(entry["function"])};
  const Operator* op = entry.contains("inputs") ? &declare_own(entry) : nullptr;
  const std::string name = entry.value("op", k.function);
  // A file's helpers may have any other name, such as _softmax.
  const bool is_kernel =
      entry.contains("takes") || operator_named(name) != nullptr ||
      (name.ends_with('_') && operator_named(name.substr(0, name.size() - 1)) != nullptr);
  bool in_place = false;
  if (op == nullptr && is_kernel) {
    const NamedOperator named = understand_call(name);
    op = named.op;
    in_place = named.in_place;
    if (op->family == Family::Own && !entry.contains("takes")) return std::nullopt;
    if (op->family == Family::Own) {
      throw InputError(
          fmt::format("{} is an operator of your own here, which has its kernel; "
                      "rename that one, or check the two apart",
                      op->name));
    }
  }
  if (op == nullptr) return std::nullopt;

  k.op = op->name;
  k.forms = {in_place ? Form::InPlace : op->plain_form()};
  read_takes(*op, entry.value("takes", Json::object()), k);
  k.native = entry.value("native", false);
  if (k.native) {
    for (const Param& param : op->params) {
      if (!param.opt_in) k.named.push_back(param.name);
      if (param.opt_in) k.fixed.set(param.name, param.fallback);
    }
  } else if (entry.contains("expression")) {
    k.expression = as_string(entry["expression"]);
    k.preamble = as_string(entry["preamble"]);
    k.survival_only = entry.value("survival_only", false);
    if (op->gradient)
      optional(entry, "gradient_dtypes", k.gradient_dtypes, one_or_more(dtype_named));
    std::erase_if(k.gradient_dtypes, [&](DType d) { return std::ranges::count(k.dtypes, d) == 0; });
    bind_expression(*op, k);
  } else if (op->family == Family::Own) {
    bind_own(*op, entry, k);
  } else {
    bind_parameters(*op, read_parameters(entry), k);
  }
  const Json grad = entry.value("takes", Json::object()).value("grad", Json(false));
  reading("grad", [&] { read_grad(*op, grad, k); });
  k.configurations = entry.value("configurations", 1);
  k.compiles = entry.value("compiles", false);
  if ((k.has(Form::InPlace) && !op->has_in_place) || (k.has(Form::Out) && !op->has_out))
    throw InputError(fmt::format("{} has no such call; see `opsieve ops`", op->name));
  return k;
}

// For a compiler of PyTorch's own calls.
Kernels pytorchs_own() {
  Kernels kernels;
  std::vector<const Operator*> ops = counted_operators();
  ops.push_back(unlisted_operator(kViewAsDtype));
  for (const Operator* each : ops) {
    const Operator& op = *each;
    if (op.derive) continue;
    Kernel& k = kernels.emplace_back(Kernel{
        .op = op.name, .dtypes = op.dtypes, .invalid = true, .gradient_dtypes = float_dtypes()});
    if (!op.function.empty()) k.forms.push_back(Form::Function);
    if (op.has_in_place) k.forms.push_back(Form::InPlace);
  }
  return kernels;
}

// The first would get every call, and the second would pass unchecked.
bool hides(const Kernel& first, const Kernel& second) {
  const auto meet = [](const auto& a, const auto& b) {
    return std::ranges::find_first_of(a, b) != a.end();
  };
  const auto differs = [&](const NamedArg& arg) {
    const Arg* other = second.fixed.find(arg.name);
    return other != nullptr && *other != arg.value;
  };
  return first.op == second.op && meet(first.forms, second.forms) &&
         meet(first.dtypes, second.dtypes) && std::ranges::none_of(first.fixed, differs) &&
         (first.ranks.empty() || second.ranks.empty() || meet(first.ranks, second.ranks));
}

}  // namespace

Kernels read_manifest(std::string_view text) {
  const Json manifest = parse_json(text);
  if (manifest == "compiled") return pytorchs_own();
  const auto function_of = [](const Json& entry) {
    return printable(as_string(entry["function"]), 100);
  };
  // These first, so that a name means one operator throughout the file.
  for (const Json& entry : manifest) {
    if (entry.contains("inputs")) reading(function_of(entry), [&] { declare_own(entry); });
  }
  Kernels kernels;
  std::string why_none = "no function is named after an operator; `opsieve ops` lists them";
  for (const Json& entry : manifest) {
    const std::string function = function_of(entry);
    std::optional<Kernel> kernel;
    try {
      kernel = reading(function, [&] { return read_kernel(entry); });
    } catch (const InputError& error) {
      // A file written for release 1 may have a helper with a later operator's name, as `index` is.
      if (entry.contains("takes") || operator_named(function) == nullptr || is_reserved(function))
        throw;
      why_none = error.what();
    }
    if (!kernel) continue;
    for (const Kernel& earlier : kernels) {
      if (!kernel->survival_only && hides(earlier, *kernel)) {
        throw InputError(
            fmt::format("{} and {} take the same calls of {}; check them apart, or give them "
                        "other dtypes, ranks or args",
                        printable(earlier.function, 100), function, kernel->op));
      }
    }
    kernels.push_back(*std::move(kernel));
  }
  if (kernels.empty()) throw InputError(why_none);
  return kernels;
}

}  // namespace opsieve
