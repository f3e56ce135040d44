#include "ops/param.h"

#include <algorithm>

#include "core/draw.h"
#include "core/io/files.h"
#include "ops/geometry/lengths.h"

namespace opsieve {
namespace {

bool is_of_kind(const Arg& arg, Category kind) {
  const auto* number = std::get_if<Number>(&arg);
  return number != nullptr && number->kind == kind;
}

bool is_a_choice(const Param& param, const Arg& arg) {
  return std::ranges::count(param.choices, arg) > 0;
}

// "Floor" for "floor", and "None".
Arg read_choice(const Param& param, const Arg& arg) {
  const auto* text = std::get_if<std::string>(&arg);
  if (text == nullptr) return arg;
  const std::string plain = lower(*text);
  return is_a_choice(param, plain) ? plain : plain == "none" ? None{} : arg;
}

constexpr ArgKind kFlagArg{
    .expected = "true or false",
    .has_type = is_a_choice,
    .read = [](const Param& param, const Arg& given) -> Arg {
      const Arg arg = read_integer(param, given);
      if (arg == Arg(Number::of_int(0))) return Number::of_bool(false);
      return arg == Arg(Number::of_int(1)) ? Number::of_bool(true) : arg;
    },
    .classes = each_choice,
    .exhaustive = true,
};

constexpr ArgKind kModeArg{
    .expected = "a string",
    .has_type = [](const Param&,
                   const Arg& arg) { return std::holds_alternative<std::string>(arg); },
    .read = read_choice,
    .percent = 85,
    .draw_invalid = [](Draw& draw, const Param&, const Case&) -> Arg {
      return draw.pick<std::string>({"ceil", "round", ""});
    },
    .classes = each_choice,
    .exhaustive = true,
    .is_mode = true,
};

constexpr ArgKind kIntegerArg{};

int64_t draw_in_range(Draw& draw, const Param& param) {
  return draw.between(static_cast<int64_t>(param.low), static_cast<int64_t>(param.high));
}

constexpr ArgKind kListArg{
    .expected = "a list of integers",
    .has_type = is_list_arg,
    .read = [](const Param& param, const Arg& given) -> Arg {
      const Arg arg = read_integer(param, given);
      return is_integer_arg(param, arg)
                 ? Shape(std::max(param.length, 1), std::get<Number>(arg).integer)
                 : arg;
    },
    .draw = [](Draw& draw, const Param& param, Case& c) -> Arg {
      Shape entries(param.length > 0   ? param.length
                    : param.length < 0 ? draw.between(1, -param.length)
                                       : c.tensor(0)->rank());
      for (int64_t& entry : entries) entry = draw_in_range(draw, param);
      return entries;
    },
    .draw_invalid = [](Draw& draw, const Param& param, const Case& c) -> Arg {
      return draw.percent(50) ? draw_any_list(draw, param, c)
                              : Shape(std::max(param.length, 1), -9);
    },
};

constexpr ArgKind kShapeArg{
    .percent = 70,
    .draw = [](Draw& draw, const Param& param, Case&) -> Arg {
      return Number::of_int(draw_in_range(draw, param));
    },
    .draw_invalid = [](Draw& draw, const Param&, const Case&) -> Arg {
      return Number::of_int(draw.pick({0, -1'000'000, 1'000'000}));
    },
    .classes = given_or_default,
};

constexpr ArgKind kSizeArg{
    .draw = [](Draw& draw, const Param& param, Case&) -> Arg {
      const double most = draw.percent(90) ? std::sqrt(param.high) * 2 : param.high;
      return Number::of_int(draw_length(draw, static_cast<int64_t>(most)));
    },
    .draw_invalid = [](Draw& draw, const Param& param, const Case&) -> Arg {
      return Number::of_int(draw.pick<int64_t>({0, static_cast<int64_t>(param.high) + 1}));
    },
    .is_size = true,
};

Arg draw_real(Draw& draw, const Param& param, Case& c) {
  if (!param.choices.empty()) return draw_choice(draw, param, c);
  const double inner =
      std::round(param.low * std::pow(param.high / param.low, draw.uniform(0, 1)) * 1000) / 1000;
  return Number::of_float(draw.weighted<double>({{1, param.low}, {2, param.high}, {17, inner}}));
}

constexpr ArgKind kRealArg{
    .expected = "a number",
    .has_type = is_real_arg,
    .read = read_words,
    .draw = draw_real,
    .draw_invalid = [](Draw& draw, const Param& param, const Case&) -> Arg {
      return Number::of_float(draw.pick({0.0, -1.0, param.low / 1000, param.high * 4}));
    },
};

constexpr ArgKind kScalarArg{
    .expected = "a number",
    .has_type = [](const Param&, const Arg& arg) { return std::holds_alternative<Number>(arg); },
    .read = read_words,
    .draw = [](Draw& draw, const Param&, Case& c) -> Arg {
      if (is_integral(c.input_tensors().front()->dtype) || draw.percent(50))
        return Number::of_int(draw.pick({0, 1, -1, 2, 3, -7}));
      return Number::of_float(draw.pick({0.0, 0.5, 0.1, -0.001, 2.5}));
    },
    .draw_invalid = [](Draw& draw, const Param&, const Case&) -> Arg {
      return draw.pick({Number::of_float(0.5), Number::of_complex(1, 1)});
    },
    .classes = given_or_default,
    .is_operand = true,
};

constexpr ArgKind kDtypeArg{
    .expected = "a dtype",
    .has_type = kModeArg.has_type,
    .read = [](const Param& param, const Arg& arg) -> Arg {
      const auto* text = std::get_if<std::string>(&arg);
      if (text == nullptr) return arg;
      return name(reading("args: " + param.name, [&] { return parse_dtype(*text); }));
    },
    .percent = 15,
    .classes = each_choice,
    .exhaustive = true,
    .is_dtype = true,
    .torch_text =
        [](const Arg& arg) {
          const auto* text = std::get_if<std::string>(&arg);
          return text != nullptr ? "torch." + *text : to_text(arg);
        },
};

}  // namespace

bool is_integer_arg(const Param& /*param*/, const Arg& arg) {
  return is_of_kind(arg, Category::Integer);
}

bool is_real_arg(const Param& param, const Arg& arg) {
  return is_integer_arg(param, arg) || is_of_kind(arg, Category::Float);
}

bool is_list_arg(const Param& /*param*/, const Arg& arg) {
  return std::holds_alternative<Shape>(arg);
}

Arg read_words(const Param& param, const Arg& arg) {
  const auto* text = std::get_if<std::string>(&arg);
  const auto special = text != nullptr ? parse_non_finite(lower(*text)) : std::nullopt;
  return special ? Number::of_float(*special) : read_choice(param, arg);
}

Arg read_integer(const Param& param, const Arg& arg) {
  if (!is_of_kind(arg, Category::Float)) return read_words(param, arg);
  const double real = std::get<Number>(arg).re;
  const bool whole = real == std::trunc(real) && std::abs(real) < 0x1p53;
  return whole ? Number::of_int(static_cast<int64_t>(real)) : arg;
}

Arg draw_choice(Draw& draw, const Param& param, Case& /*c*/) { return draw.pick(param.choices); }

Arg draw_any_list(Draw& draw, const Param& /*param*/, const Case& c) {
  const int64_t length = draw.between(1, 2 * c.tensor(0)->rank() + 4);
  return Shape(length, draw.pick({1, 1000}));
}

ArgClasses each_choice(const Param& param) {
  const auto label = [](const Arg& arg) {
    const auto* text = std::get_if<std::string>(&arg);
    return text != nullptr ? *text : lower(to_text(arg));
  };
  ArgClasses classes;
  for (const Arg& choice : param.choices) {
    if (choice != param.fallback)
      classes.push_back(
          {label(choice), [=](const Arg& arg, const Case&) { return arg == choice; }});
  }
  classes.push_back({label(param.fallback)});
  return classes;
}

ArgClasses given_or_default(const Param& param) {
  if (param.required) return {};
  return {{"given", [usual = param.fallback](const Arg& arg, const Case&) { return arg != usual; }},
          {"the default"}};
}

ArgClass class_of_numbers(std::string label, bool (*holds)(double)) {
  return {std::move(label), [=](const Arg& arg, const Case&) {
            const auto* number = std::get_if<Number>(&arg);
            return number != nullptr && holds(number->real());
          }};
}

Param flag_param(const char* name, bool fallback) {
  Param param{name, &kFlagArg, Number::of_bool(fallback)};
  param.choices = {Number::of_bool(false), Number::of_bool(true)};
  return param;
}

Param mode_param(const char* name, const std::vector<Arg>& choices) {
  return {.name = name, .kind = &kModeArg, .fallback = choices[0], .choices = choices};
}

Param integer_param(const char* name, int64_t fallback, const Shape& typical) {
  Param param{name, &kIntegerArg, Number::of_int(fallback)};
  for (const int64_t value : typical) param.choices.emplace_back(Number::of_int(value));
  return param;
}

Param list_param(const char* name, int64_t low, int64_t high, int length) {
  Param param = required(shape_param(name, None{}, low, high));
  param.kind = &kListArg;
  param.length = length;
  return param;
}

Param shape_param(const char* name, Arg fallback, int64_t low, int64_t high) {
  return {.name = name,
          .kind = &kShapeArg,
          .fallback = std::move(fallback),
          .shapes = true,
          .low = static_cast<double>(low),
          .high = static_cast<double>(high)};
}

Param size_param(const char* name, Arg fallback, int64_t most) {
  return {.name = name,
          .kind = &kSizeArg,
          .fallback = std::move(fallback),
          .high = static_cast<double>(most)};
}

Param real_param(const char* name, const std::vector<double>& typical) {
  Param param{name, &kRealArg, Number::of_float(typical[0])};
  for (const double value : typical) param.choices.emplace_back(Number::of_float(value));
  return param;
}

Param real_param(const char* name, double fallback, double low, double high) {
  return {.name = name,
          .kind = &kRealArg,
          .fallback = Number::of_float(fallback),
          .low = low,
          .high = high};
}

Param scalar_param(const char* name, Arg fallback) {
  return {name, &kScalarArg, std::move(fallback)};
}

Param dtype_param(const char* name, const DTypes& known) {
  Param param{name, &kDtypeArg};
  for (const DType dtype : known) param.choices.emplace_back(opsieve::name(dtype));
  return param;
}

void drop_entries(Case& c, const Param& param, int64_t first, int64_t count) {
  const auto* given = c.args.get<Shape>(param.name);
  if (given == nullptr || first < 0 || first + count > std::ssize(*given)) return;
  Shape entries = *given;
  entries.erase(entries.begin() + first, entries.begin() + first + count);
  c.args.set(param.name, entries);
}

}  // namespace opsieve
