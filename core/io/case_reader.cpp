#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <deque>

#include "core/io/case_file.h"
#include "core/io/json.h"

namespace opsieve {
namespace {

int64_t as_size(const Json& value) {
  const int64_t size = as_integer(value);
  expect(size >= 0, "0 or more", value);
  return size;
}

Shape as_sizes(const Json& value) { return as_list(value, as_size); }

void check_rank(size_t count, const Layout& layout) {
  if (count == layout.shape.size()) return;
  throw InputError(fmt::format("{} given for a shape of rank {}", count, layout.rank()));
}

Number as_element(const Json& value, DType dtype) {
  const Number number = as_number(value);
  expect(number.kind != Category::Complex || is_complex(dtype), "a real number", value);
  if (is_integral(dtype)) {
    const IntegerLimits limits = integer_limits(dtype);
    const Wide exact = number.wide();
    const bool digits_kept = number.is_integral() || std::abs(exact) <= 0x1p53;
    if (exact < limits.min || exact > limits.max || exact != std::trunc(exact) || !digits_kept) {
      throw InputError(fmt::format("{} does not fit {}", printable(value.dump(), 40), name(dtype)));
    }
  }
  return cast(number, dtype);
}

Window as_window(const Json& value, const Layout& layout) {
  expect_object(value, {"start", "strides"});
  Window window{0, contiguous_strides(layout.shape)};
  optional(value, "start", window.start, as_size);
  optional(value, "strides", window.strides, as_sizes);
  reading("strides", [&] { check_rank(window.strides.size(), layout); });
  Wide last = window.start;
  for (int d = 0; d < layout.rank(); ++d) last += Wide(window.strides[d]) * layout.shape[d];
  if (last > 0x1p61) throw InputError("it reaches past 2^61, and overflows");
  return window;
}

Random as_random(const Json& value, const Layout& layout) {
  expect_object(value, {"low", "high", "seed", "window", "step", "density"});
  const auto as_end = [&](const Json& end) {
    expect(end.is_number(), "a finite number", end);
    const auto real = end.get<double>();
    if (is_integral(layout.dtype)) {
      const IntegerLimits limits = integer_limits(layout.dtype);
      expect(real == std::trunc(real) && real >= static_cast<double>(limits.min) &&
                 real <= static_cast<double>(limits.max),
             "a value of " + name(layout.dtype), end);
    }
    return real;
  };
  Random random{required(value, "low", as_end),
                required(value, "high", as_end),
                0,
                {0, contiguous_strides(layout.shape)}};
  if (random.low > random.high) throw InputError("low is above high");
  optional(value, "seed", random.seed, [](const Json& seed) {
    return seed.is_number_unsigned() ? seed.get<uint64_t>() : as_size(seed);
  });
  optional(value, "window", random.window, [&](const Json& w) { return as_window(w, layout); });
  optional(value, "step", random.step, [&](const Json& step) {
    expect(step.is_number() && step > 0, "a number above 0", step);
    if (is_integral(layout.dtype)) throw InputError("it goes with a float or complex dtype");
    return step.get<double>();
  });
  optional(value, "density", random.density, [](const Json& density) {
    expect(density.is_number() && density > 0 && density <= 1, "above 0 and at most 1", density);
    return density.get<double>();
  });
  return random;
}

Contents contents_of_list(Packed list) {
  constexpr int64_t kMostUnpacked = 4096;
  return list.size() > kMostUnpacked ? Contents{std::move(list)} : Contents{list.values()};
}

// `layout` gives the dtype, and the shape in which the file lists the values.
Contents read_contents(const Json& object, const Layout& layout) {
  const auto element = [&](const Json& value) { return as_element(value, layout.dtype); };
  Contents contents;
  if (object.count("values") + object.count("fill") + object.count("random") > 1) {
    throw InputError("give only one of values, fill and random");
  }
  optional(object, "fill", contents.base, element);
  optional(object, "random", contents.base, [&](const Json& r) { return as_random(r, layout); });
  optional(object, "values", contents.base, [&](const Json& list) {
    expect(list.is_array(), "a list", list);
    if (length_of(list) != layout.numel()) {
      throw InputError(fmt::format("{} given, but shape {} needs a flat list of {}",
                                   length_of(list), to_text(layout.shape), layout.numel()));
    }
    Packed values(layout.dtype, layout.numel());
    int64_t index = 0;
    each_item(list, [&](const Json& value) { values.put(index++, element(value)); });
    return contents_of_list(std::move(values)).base;
  });
  optional(object, "set", contents.set, [&](const Json& list) {
    if (!object.contains("fill") && !object.contains("random")) {
      throw InputError("it goes with fill or random");
    }
    std::map<int64_t, Number> set;
    const std::string in_range = fmt::format("an index below {}", layout.numel());
    each_item(list, [&](const Json& pair) {
      expect(pair.is_array() && pair.size() == 2, "[index, value]", pair);
      const int64_t index = as_size(pair[0]);
      expect(index < layout.numel(), in_range, pair[0]);
      set[index] = element(pair[1]);
    });
    return set;
  });
  return contents;
}

Contents read_in_storage_order(const Json& object, const Tensor& tensor, int64_t memory_limit) {
  if (!object.contains("values") && !object.contains("random") && !object.contains("set")) {
    return read_contents(object, tensor);
  }
  check_memory("listing this overlapping view", Wide(tensor.numel()) * sizeof(Number),
               memory_limit);
  const std::vector<int64_t> places = storage_places(tensor);
  const Layout listed{.dtype = tensor.dtype, .shape = {std::ssize(places)}};
  const Contents stored = reading("the view overlaps, so it lists each place in storage once",
                                  [&] { return read_contents(object, listed); });
  Packed values(tensor.dtype, tensor.numel());
  Cursor cursor(tensor.shape, tensor.strides);
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i, cursor.next()) {
    const auto place = std::ranges::lower_bound(places, tensor.offset + cursor.offset());
    values.put(i, stored.at(place - places.begin(), listed.shape, tensor.dtype));
  }
  return contents_of_list(std::move(values));
}

void check_size(const Layout& layout, int64_t memory_limit) {
  Wide elements = 1;
  Wide extent = Wide(layout.offset) + 1;
  for (int d = 0; d < layout.rank(); ++d) {
    const int64_t size = std::max<int64_t>(layout.shape[d], 1);
    elements *= size;
    if (!layout.strides.empty()) extent += Wide(size - 1) * layout.strides[d];
  }
  if (std::max(elements, extent) > 0x1p58) throw InputError("its size overflows");
  const bool empty = std::ranges::count(layout.shape, 0) > 0;
  const Wide needed = empty ? layout.offset : std::max(elements, extent);
  check_memory("this tensor", needed * size_of(layout.dtype), memory_limit);
}

int as_format(const Json& value) {
  const int64_t format = as_integer(value);
  expect(std::ranges::count(kFormats, format) > 0, "one of -1, 0, 2, 3, 4 and 29", value);
  return static_cast<int>(format);
}

// All of a tensor but its contents.
Tensor read_layout(const Json& object, int64_t memory_limit) {
  expect_object(object, {"dtype", "shape", "strides", "offset", "format", "host", "layout", "names",
                         "storage", "values", "fill", "random", "set", "requires_grad", "note"});
  Tensor t;
  t.dtype = required(object, "dtype", [](const Json& v) { return parse_dtype(as_string(v)); });
  t.shape = required(object, "shape", [&](const Json& value) {
    const Layout sized{.dtype = t.dtype, .shape = as_sizes(value)};
    expect(sized.rank() <= kMaxRank, fmt::format("at most {} dimensions", kMaxRank), value);
    check_size(sized, memory_limit);
    return sized.shape;
  });
  t.strides = contiguous_strides(t.shape);
  optional(object, "strides", t.strides, as_sizes);
  reading("strides", [&] { check_rank(t.strides.size(), t); });
  optional(object, "offset", t.offset, as_size);
  reading("strides and offset", [&] { check_size(t, memory_limit); });
  optional(object, "format", t.format, as_format);
  optional(object, "host", t.host, as_bool);
  optional(object, "storage", t.storage, as_string);
  optional(object, "layout", t.sparse, [](const Json& value) {
    const Names layouts{"strided", "sparse_coo", "torch.strided", "torch.sparse_coo"};
    return choose("layout", as_string(value), layouts) % 2 == 1;
  });
  optional(object, "names", t.names, [&](const Json& value) {
    check_rank(length_of(value), t);
    return as_list(value, as_string);
  });
  return t;
}

Input read_input(const Json& value, int64_t memory_limit) {
  if (value.is_null()) return None{};
  const bool non_finite = value.is_string() && parse_non_finite(as_string(value));
  if (value.is_number() || value.is_boolean() || non_finite) return as_number(value);
  expect(value.is_object(), R"(a tensor, a number or {"scalar": [re, im]})", value);
  if (!value.contains("scalar")) return read_layout(value, memory_limit);
  expect_object(value, {"scalar", "note"});
  return required(value, "scalar", as_number);
}

bool is_tensor(const Json& value) { return value.is_object() && !value.contains("scalar"); }

Arg read_arg(const Json& value) {
  return value.is_object() ? std::get<Number>(read_input(value, 0)) : as_arg(value);
}

Args as_args(const Json& object) {
  expect(object.is_object(), "an object", object);
  Args args;
  for (const auto& item : object.items()) {
    if (is_tensor(item.value())) continue;
    args.set(item.key(),
             reading(printable(item.key(), 60), [&] { return read_arg(item.value()); }));
  }
  return args;
}

Args as_options(const Json& object) {
  expect(object.is_object(), "an object", object);
  Args options;
  for (const auto& item : object.items()) {
    const Json& value = item.value();
    NamedArg option = parse_option(item.key(), value.is_string() ? as_string(value) : value.dump());
    options.set(option.name, std::move(option.value));
  }
  return options;
}

// Where in the file an operand is.
struct Described {
  std::string place;
  const Json* json;
};
using Descriptions = std::vector<Described>;

// Each operand is compared with each other one, so a file of millions would never be read.
void check_operand_count(int64_t count) {
  constexpr int64_t kMaxOperands = 4096;
  if (count > kMaxOperands)
    throw InputError(fmt::format("expected at most {} operands", with_commas(kMaxOperands)));
}

// Holds the items that the parser had packed.
using Unpacked = std::deque<Json>;

Descriptions items_of(const Json& list, const std::string& place, Unpacked& unpacked) {
  Descriptions items;
  reading(place, [&] {
    expect(list.is_array(), "a list", list);
    check_operand_count(length_of(list));
    each_item(list, [&](const Json& item) {
      const size_t index = items.size();
      items.push_back({fmt::format("{}: item {}", place, index),
                       index < kItemsInPack ? &item : &unpacked.emplace_back(item)});
    });
  });
  return items;
}

// Those of "inputs" and of the lists there, and then those among the arguments.
Descriptions find_inputs(const Json& object, Case& c, Unpacked& unpacked) {
  const Json& all = *required(object, "inputs", [](const Json& value) { return &value; });
  Descriptions inputs;
  for (const Described& item : items_of(all, "inputs", unpacked)) {
    if (item.json->is_array()) {
      const Descriptions list =
          items_of(*item.json, all.size() > 1 ? item.place : "inputs", unpacked);
      c.lists.push_back({inputs.size(), list.size()});
      inputs.insert(inputs.end(), list.begin(), list.end());
    } else {
      inputs.push_back(item);
    }
    reading("inputs", [&] { check_operand_count(std::ssize(inputs)); });
  }
  if (!object.contains("args")) return inputs;
  for (const auto& item : object["args"].items()) {
    if (!is_tensor(item.value())) continue;
    c.keywords.push_back(item.key());
    inputs.push_back({"args: " + printable(item.key(), 60), &item.value()});
  }
  return inputs;
}

// Contents come last, since their order depends on which views overlap.
void fill(Tensor& tensor, const Json& described, const Case& c, int64_t memory_limit) {
  tensor.contents = in_storage_order(c, tensor)
                        ? read_in_storage_order(described, tensor, memory_limit)
                        : read_contents(described, tensor);
  const bool has_values = std::ranges::any_of(c.tensors(), [&](const Tensor* other) {
    return (other == &tensor || share_storage(*other, tensor)) &&
           !std::holds_alternative<Unset>(other->contents.base);
  });
  if (!has_values && tensor.numel() > 0 &&
      std::ranges::none_of(c.out, [&](const Tensor& out) { return &out == &tensor; })) {
    throw InputError("it needs one of values, fill and random");
  }
}

void read_requires_grad(const Descriptions& inputs, Case& c) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    bool required = false;
    if (c.tensor(i) != nullptr)
      reading(inputs[i].place,
              [&] { optional(*inputs[i].json, "requires_grad", required, as_bool); });
    if (required) c.requires_grad.push_back(i);
  }
}

void read_operands(const Json& object, Case& c, int64_t memory_limit) {
  Unpacked unpacked;
  const Descriptions inputs = find_inputs(object, c, unpacked);
  const auto listed = [&](const char* key) {
    const bool given = object.contains(key) && !object[key].is_null();
    return given ? items_of(object[key], key, unpacked) : Descriptions{};
  };
  const Descriptions out = listed("out");
  const Descriptions incoming = listed("grad_outputs");
  for (const Described& input : inputs)
    reading(input.place, [&] { c.inputs.push_back(read_input(*input.json, memory_limit)); });
  for (const Described& tensor : out)
    reading(tensor.place, [&] { c.out.push_back(read_layout(*tensor.json, memory_limit)); });
  for (const Described& tensor : incoming) {
    Input& given = c.grad_outputs.emplace_back(None{});
    if (!tensor.json->is_null())
      reading(tensor.place, [&] { given = read_layout(*tensor.json, memory_limit); });
  }
  read_requires_grad(inputs, c);
  if ((c.form == Form::Out) == c.out.empty())
    throw InputError(R"(out: it goes with "call": "out")");
  if (const std::string error = layout_error(c); !error.empty()) throw InputError(error);

  const auto read = [&](const Described& where, Tensor* tensor) {
    if (tensor != nullptr)
      reading(where.place, [&] { fill(*tensor, *where.json, c, memory_limit); });
  };
  for (size_t i = 0; i < inputs.size(); ++i) read(inputs[i], c.tensor(i));
  for (size_t i = 0; i < out.size(); ++i) read(out[i], &c.out[i]);
  for (size_t i = 0; i < incoming.size(); ++i)
    read(incoming[i], std::get_if<Tensor>(&c.grad_outputs[i]));
}

// What a call and a step of a program have in common.
Case read_heading(const Json& object) {
  Case c;
  c.op = required(object, "op", as_string);
  optional(object, "args", c.args, as_args);
  optional(object, "call", c.form, [](const Json& value) {
    return static_cast<Form>(choose("call form", as_string(value), kFormNames));
  });
  optional(object, "spelling", c.spelling, [](const Json& value) {
    return static_cast<Spelling>(choose("spelling", as_string(value), kSpellingNames));
  });
  optional(object, "positional", c.positional, as_bool);
  optional(object, "note", c.note, as_string);
  return c;
}

// `before` is the number of the step that reads it.
Ref as_ref(const Json& value, const Case& program, int64_t before) {
  const std::string name = lower(as_string(value));
  for (size_t i = 0; i < program.arity(); ++i) {
    if (name == input_name(i)) return {Ref::kInput, static_cast<int>(i)};
  }
  Ref ref;
  const char* const end = name.data() + name.size();
  const char* const rest = std::from_chars(name.data() + !name.empty(), end, ref.step).ptr;
  if (rest != end) std::from_chars(rest + 1, end, ref.index);
  if (ref.step < 0 || ref.step >= std::ssize(program.steps) || name != name_of(ref))
    throw InputError(fmt::format("'{}' is no input and no step's result", printable(name, 40)));
  if (ref.step >= before)
    throw InputError(name + " is not computed yet; a step reads only earlier ones, in no cycle");
  return ref;
}

Case read_step(const Json& object, const Case& program, int64_t number) {
  expect_object(object, {"op", "args", "inputs", "call", "spelling", "positional", "note"});
  Case step = read_heading(object);
  Unpacked unpacked;
  for (const auto& [place, json] : find_inputs(object, step, unpacked)) {
    reading(place, [&, &value = *json] {
      expect(!is_tensor(value), "the name of an input or of a step's result", value);
      const bool is_name = value.is_string() && !parse_non_finite(as_string(value));
      if (is_name) step.reads[step.inputs.size()] = as_ref(value, program, number);
      step.inputs.push_back(is_name ? None{} : read_input(value, 0));
    });
  }
  return step;
}

void read_program(const Json& object, Case& c) {
  optional(object, "earlier_calls", c.earlier_calls, [&](const Json& value) {
    const auto count = static_cast<size_t>(as_size(value));
    expect(c.inputs.size() % (count + 1) == 0, "so many that each call has as many inputs", value);
    return count;
  });
  required(object, "steps", [&](const Json& list) {
    expect(list.is_array(), "a list", list);
    if (length_of(list) < 1 || length_of(list) > kMostSteps)
      throw InputError(fmt::format("a program has from 1 to {} steps, not {}",
                                   with_commas(kMostSteps), with_commas(length_of(list))));
    c.steps.resize(length_of(list));
    int64_t number = 0;
    each_item(list, [&](const Json& step) {
      c.steps[number] = read_step(step, c, number);
      ++number;
    });
  });
  c.returns = required(object, "returns", [&](const Json& list) {
    check_operand_count(length_of(list));
    return as_list(list, [&](const Json& name) { return as_ref(name, c, kMostSteps); });
  });
}

Case read_call(const Json& object, int64_t memory_limit) {
  expect_object(object,
                {"version", "op", "args", "inputs", "call", "spelling", "positional", "out",
                 "grad_outputs", "options", "before", "note", "steps", "returns", "earlier_calls"});
  Case c = read_heading(object);
  optional(object, "options", c.options, as_options);
  read_operands(object, c, memory_limit);
  if (object.count("steps") + object.count("returns") + object.count("earlier_calls") == 0)
    return c;
  if (lower(c.op) != kProgram) throw InputError(R"(op: a case with steps has "op": "program")");
  read_program(object, c);
  return c;
}

}  // namespace

void check_memory(std::string_view what, Wide bytes, int64_t memory_limit) {
  if (bytes <= memory_limit) return;
  throw InputError(fmt::format("{} takes {:.0f} bytes, over the limit of {}; raise --memory-limit",
                               what, static_cast<double>(bytes), with_commas(memory_limit)));
}

bool in_storage_order(const Case& c, const Tensor& tensor) {
  if (tensor.contiguous()) return false;  // the two orders are one
  return overlaps_itself(tensor) || std::ranges::any_of(c.tensors(), [&](const Tensor* other) {
           return other != &tensor && overlap(*other, tensor);
         });
}

Case parse_case(std::string_view text, int64_t memory_limit) {
  const Json object = parse_json(text, Lists::Packed);
  expect(object.is_object(), "an object", object);
  required(object, "version",
           [](const Json& value) { check_version(as_integer(value), kCaseVersion); });
  Case c = read_call(object, memory_limit);
  optional(object, "before", c.before, [&](const Json& list) {
    return as_list(list, [&](const Json& earlier) {
      if (earlier.contains("before")) throw InputError("before: list all earlier calls at the top");
      return read_call(earlier, memory_limit);
    });
  });
  return c;
}

}  // namespace opsieve
