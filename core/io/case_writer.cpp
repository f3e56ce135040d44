#include <fmt/format.h>

#include <algorithm>

#include "core/io/case_file.h"
#include "core/text.h"

namespace opsieve {
namespace {

template <typename Range, typename Write>
std::string json_list(const Range& items, Write write, std::string_view separator = ", ") {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? separator : "").append(write(item));
  return std::move(text) + "]";
}

std::string float_json(double value, DType dtype) {
  const std::string text = float_text(value, dtype);
  return std::isfinite(value) ? text : '"' + text + '"';
}

std::string number_json(const Number& value, DType dtype = DType::Float64) {
  if (value.kind == Category::Bool) return value.integer != 0 ? "true" : "false";
  if (value.kind == Category::Integer) return std::to_string(value.integer);
  if (value.kind == Category::Float) return float_json(value.re, dtype);
  return fmt::format("[{}, {}]", float_json(value.re, dtype), float_json(value.im, dtype));
}

std::string args_json(const Args& args) {
  Names parts;
  for (const auto& [name, arg] : args) {
    std::string value = "null";
    if (const auto* number = std::get_if<Number>(&arg)) {
      // [re, im] alone would read as a list.
      value = number_json(*number);
      if (number->kind == Category::Complex) value = fmt::format(R"({{"scalar": {}}})", value);
    }
    if (const auto* text = std::get_if<std::string>(&arg)) value = json_string(*text);
    if (const auto* dims = std::get_if<Shape>(&arg)) value = to_text(*dims);
    if (const auto* names = std::get_if<Names>(&arg)) value = json_list(*names, json_string);
    parts.push_back(json_string(name) + ": " + value);
  }
  return "{" + join(parts, ", ") + "}";
}

// One value for each place in storage. Where elements share a place, the last one is what stays.
Packed to_storage_order(const Tensor& tensor) {
  const std::vector<int64_t> places = storage_places(tensor);
  Packed stored(tensor.dtype, std::ssize(places));
  Cursor cursor(tensor.shape, tensor.strides);
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i, cursor.next()) {
    const auto place = std::ranges::lower_bound(places, tensor.offset + cursor.offset());
    stored.put(place - places.begin(), tensor.at(i));
  }
  return stored;
}

std::string random_json(const Random& random, const Shape& shape) {
  const Window& window = random.window;
  std::string text = fmt::format(R"({{"low": {}, "high": {}, "seed": {})", float_text(random.low),
                                 float_text(random.high), random.seed);
  if (random.step != 0) text += R"(, "step": )" + float_text(random.step);
  if (random.density != 1) text += R"(, "density": )" + float_text(random.density);
  if (window.start != 0 || !is_contiguous(shape, window.strides)) {
    text += fmt::format(R"(, "window": {{"start": {}, "strides": {}}})", window.start,
                        to_text(window.strides));
  }
  return text + "}";
}

std::string contents_json(const Case& c, const Tensor& tensor) {
  const auto element = [&](const Number& value) { return number_json(value, tensor.dtype); };
  const Contents& contents = tensor.contents;
  if (std::holds_alternative<Unset>(contents.base)) return "";
  const auto* fill = std::get_if<Number>(&contents.base);
  const auto values_of = [&](const auto& source, int64_t count) {
    std::string text = R"(, "values": [)";
    for (int64_t i = 0; i < count; ++i)
      text.append(i > 0 ? ", " : "").append(element(source.at(i)));
    return std::move(text) + "]";
  };
  if ((fill == nullptr || !contents.set.empty()) && in_storage_order(c, tensor)) {
    const Packed stored = to_storage_order(tensor);
    return values_of(stored, stored.size());
  }
  if (contents.is_list()) return values_of(tensor, tensor.numel());
  std::string text =
      fill != nullptr
          ? R"(, "fill": )" + element(*fill)
          : R"(, "random": )" + random_json(std::get<Random>(contents.base), tensor.shape);
  if (contents.set.empty()) return text;
  return text + R"(, "set": )" + json_list(contents.set, [&](const auto& entry) {
           return fmt::format("[{}, {}]", entry.first, element(entry.second));
         });
}

std::string tensor_json(const Case& c, const Tensor& t) {
  std::string text =
      fmt::format(R"({{"dtype": "{}", "shape": {})", name(t.dtype), to_text(t.shape));
  if (t.strides != contiguous_strides(t.shape)) text += R"(, "strides": )" + to_text(t.strides);
  if (t.offset != 0) text += fmt::format(R"(, "offset": {})", t.offset);
  if (t.format != kFormatUndefined) text += fmt::format(R"(, "format": {})", t.format);
  if (t.host) text += R"(, "host": true)";
  if (t.sparse) text += R"(, "layout": "sparse_coo")";
  if (!t.names.empty()) text += R"(, "names": )" + json_list(t.names, json_string);
  if (!t.storage.empty()) text += R"(, "storage": )" + json_string(t.storage);
  return text + contents_json(c, t) + "}";
}

// The members of a call's object, each after the first on a line that starts with `indent`. With no
// indent they are all on one.
std::string call_json(const Case& c, const std::string& indent) {
  const auto line_at = [&](size_t column) {
    return indent.empty() ? ", " : ",\n" + indent + std::string(column, ' ');
  };
  const std::string line = line_at(0);
  std::string text = R"("op": )" + json_string(c.op);
  if (c.form != Form::Function) text += fmt::format(R"(, "call": "{}")", name(c.form));
  if (c.spelling != Spelling::Function) {
    text += fmt::format(R"(, "spelling": "{}")", name(c.spelling));
  }
  if (c.positional) text += R"(, "positional": true)";
  if (!c.note.empty()) text += line + R"("note": )" + json_string(c.note);
  if (!c.args.empty()) text += line + R"("args": )" + args_json(c.args);
  if (!c.options.empty()) text += line + R"("options": )" + args_json(c.options);
  const auto tensor = [&](const Tensor& t) { return tensor_json(c, t); };
  const auto input = [&](const Input& operand) -> std::string {
    if (const auto* scalar = std::get_if<Number>(&operand))
      return R"({"scalar": )" + number_json(*scalar) + "}";
    return std::holds_alternative<None>(operand) ? "null" : tensor(std::get<Tensor>(operand));
  };
  Names inputs;
  std::ranges::transform(c.inputs, std::back_inserter(inputs), input);
  for (const auto& [i, ref] : c.reads) inputs[i] = json_string(name_of(ref));
  for (const size_t i : c.requires_grad)
    inputs[i].insert(inputs[i].size() - 1, R"(, "requires_grad": true)");
  const Names grouped = group_lists(inputs, c.lists, line_at(12));
  text += line + R"("inputs": [)" + join(grouped, line_at(11)) + "]";
  if (c.is_gradient())
    text += line + R"("grad_outputs": )" + json_list(c.grad_outputs, input, line_at(17));
  if (c.is_program()) {
    const auto step = [](const Case& each) { return "{" + call_json(each, "") + "}"; };
    if (c.earlier_calls > 0) text += line + fmt::format(R"("earlier_calls": {})", c.earlier_calls);
    text += line + R"("steps": )" + json_list(c.steps, step, line_at(10));
    text += line + R"("returns": )" +
            json_list(c.returns, [](Ref ref) { return json_string(name_of(ref)); });
  }
  if (c.out.empty()) return text;
  return text + line + R"("out": )" + json_list(c.out, tensor, line_at(8));
}

// The first version of the format that can hold the case, so that older releases read what they
// can.
int version_of(const Case& c) {
  if (c.is_program() || std::ranges::any_of(c.options, is_compiler_option, &NamedArg::name) ||
      c.options.find(kGuardPages) != nullptr)
    return 4;
  int version = 1;
  for (const auto& [name, value] : c.args) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && text->starts_with("float8_")) version = 2;
  }
  for (const Tensor* tensor : c.tensors()) {
    if (is_float8(tensor->dtype)) version = 2;
    const auto* random = std::get_if<Random>(&tensor->contents.base);
    if (random == nullptr || in_storage_order(c, *tensor)) continue;
    if (random->step != 0 || random->density != 1) version = 2;
  }
  for (const Case& earlier : c.before) version = std::max(version, version_of(earlier));
  const bool has_switches =
      std::ranges::any_of(Names{"precision", "flush_denormal", "autotune"},
                          [&](const std::string& name) { return c.options.find(name) != nullptr; });
  return c.is_gradient() || has_switches ? std::max(version, 3) : version;
}

}  // namespace

std::string to_json(const Case& c) {
  std::string text = fmt::format(R"({{"version": {}, {})", version_of(c), call_json(c, " "));
  if (!c.before.empty()) {
    const auto call = [](const Case& earlier) { return "{" + call_json(earlier, "   ") + "}"; };
    text += ",\n \"before\": " + json_list(c.before, call, ",\n  ");
  }
  return text + "}\n";
}

}  // namespace opsieve
