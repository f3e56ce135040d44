#include "core/args.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/error.h"

namespace opsieve {

std::string to_text(const Arg& arg) {
  if (const auto* number = std::get_if<Number>(&arg)) return to_python(*number);
  if (const auto* text = std::get_if<std::string>(&arg)) return json_string(*text);
  if (const auto* dims = std::get_if<Shape>(&arg)) return to_text(*dims);
  if (const auto* names = std::get_if<Names>(&arg)) {
    Names quoted = *names;
    std::ranges::transform(quoted, quoted.begin(), json_string);
    return "[" + join(quoted, ", ") + "]";
  }
  return "None";
}

const Arg* Args::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &NamedArg::name);
  return found == items.end() ? nullptr : &found->value;
}

bool Args::flag(std::string_view name, bool fallback) const { return integer(name, fallback) != 0; }

int64_t Args::integer(std::string_view name, int64_t fallback) const {
  const auto* number = get<Number>(name);
  return number != nullptr ? number->integer : fallback;
}

double Args::real(std::string_view name, double fallback) const {
  const auto* number = get<Number>(name);
  return number != nullptr ? number->real() : fallback;
}

void Args::set(std::string_view name, Arg value) {
  const auto found = std::ranges::find(items, name, &NamedArg::name);
  if (found == items.end()) {
    items.push_back({std::string(name), std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

void Args::erase(std::string_view name) {
  std::erase_if(items, [&](const NamedArg& arg) { return arg.name == name; });
}

namespace {

constexpr std::string_view kInductorPrefix = "inductor.";
const Names kCompilerFlags{"freezing", "cpp_wrapper", "max_autotune", "dynamic", "compile_alone"};

// Inductor checks the name and the type itself.
Arg parse_inductor_setting(std::string_view value) {
  const std::string word = lower(value);
  if (word == "true" || word == "false") return Number::of_bool(word == "true");
  int64_t number = 0;
  const auto parsed = std::from_chars(value.begin(), value.end(), number);
  if (parsed.ec == std::errc() && parsed.ptr == value.end()) return Number::of_int(number);
  return std::string(value);
}

}  // namespace

bool is_compiler_option(std::string_view name) {
  return name.starts_with(kInductorPrefix) || std::ranges::count(kCompilerFlags, name) > 0;
}

NamedArg parse_option(std::string_view name, std::string_view value) {
  if (name.starts_with(kInductorPrefix)) return {std::string(name), parse_inductor_setting(value)};
  Names options{"threads",        "jit_compile", "cudnn",    "precision",
                "flush_denormal", "autotune",    kGuardPages};
  options.insert(options.end(), kCompilerFlags.begin(), kCompilerFlags.end());
  const std::string& option = options[choose("device option", name, options)];
  if (option == "precision") {
    const Names choices{"tf32", "bf16", "reduced_precision_reduction", "fp16_accumulation"};
    return {option, choices[choose(option, value, choices)]};
  }
  if (option != "threads" && option != "autotune") {
    const size_t word = choose(option + " value", value, {"false", "true", "0", "1"});
    return {option, Number::of_bool(word % 2 == 1)};
  }
  const auto [least, most] = option == "threads" ? std::pair(1, 256) : std::pair(0, 1 << 20);
  int64_t number = 0;
  const auto parsed = std::from_chars(value.begin(), value.end(), number);
  if (parsed.ec != std::errc() || parsed.ptr != value.end() || number < least || number > most) {
    throw InputError(fmt::format("{} must be from {} to {}, not '{}'", option, least, most,
                                 printable(value, 40)));
  }
  return {option, Number::of_int(number)};
}

}  // namespace opsieve
