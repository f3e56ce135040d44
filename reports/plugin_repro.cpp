// A C program that makes a failing call of a plug-in, and makes the check that it failed.
#include <fmt/core.h>

#include <map>

#include "devices/plugin_call.h"
#include "ops/outputs.h"
#include "oracles/judge.h"
#include "reports/reports.h"
#include "reports/repro.h"

namespace opsieve {
namespace {

constexpr std::string_view kPrelude = R"(#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <math.h>
#include <opsieve/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(holds, ...) if (!(holds)) fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), _exit(1)

static const OpsievePlugin* plugin;

static char* upload(const void* words, size_t size) {
  void* memory = NULL;
  if (plugin->allocate) memory = plugin->allocate(size + !size);
  else if (posix_memalign(&memory, 64, size)) abort();
  return memcpy(memory, words, size);
}

static int run(int nth, OpsieveCall* call) {
  const OpsieveKernel* kernel = plugin->kernels;
  while (strcmp(kernel->op, call->op) != 0 || --nth > 0) ++kernel;
  return kernel->run(call);
}

static inline char* element(const DLTensor* t, int64_t index) {
  int64_t at = 0;
  for (int d = t->ndim - 1; d >= 0; index /= t->shape[d--]) at += index % t->shape[d] * t->strides[d];
  return (char*)t->data + at * (t->dtype.bits / 8);
}

static inline float bfloat16(const void* at) {
  union { uint32_t bits; float value; } wide = {(uint32_t)*(const uint16_t*)at << 16};
  return wide.value;
}
)";

std::string c_string(std::string_view text) {
  std::string quoted;
  for (const unsigned char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    quoted += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return '"' + quoted + '"';
}

std::string c_real(double value) {
  if (std::isfinite(value)) return float_text(value);
  return std::string(std::signbit(value) ? "-" : "") + (std::isnan(value) ? "NAN" : "INFINITY");
}

std::string c_integer(int64_t value) {
  return value == INT64_MIN ? "INT64_MIN" : std::to_string(value);
}

std::string c_list(const Shape& numbers) {
  Names parts;
  for (const int64_t number : numbers) parts.push_back(c_integer(number));
  return fmt::format("(int64_t[]){{{}}}", parts.empty() ? "0" : join(parts, ", "));
}

std::string c_value(const Arg& arg) {
  const OpsieveValue v = plugin_value(arg);
  constexpr std::array kKinds{"NONE", "TENSOR", "BOOL", "INT", "FLOAT", "COMPLEX", "TEXT", "LIST"};
  std::string text = fmt::format(".kind = OPSIEVE_{}", kKinds[v.kind]);
  if (v.kind == OPSIEVE_BOOL || v.kind == OPSIEVE_INT)
    text += ", .integer = " + c_integer(v.integer);
  if (std::holds_alternative<Number>(arg)) text += ", .real = " + c_real(v.real);
  if (v.kind == OPSIEVE_COMPLEX) text += ", .imag = " + c_real(v.imag);
  if (v.kind == OPSIEVE_TEXT) text += ", .text = " + c_string(v.text);
  if (v.kind == OPSIEVE_LIST)
    text += fmt::format(", .list = {}, .length = {}", c_list(std::get<Shape>(arg)), v.length);
  return text;
}

// The statements of one call, which leave `call` and `answer`.
class PluginCallWriter {
 public:
  PluginCallWriter(const Case& c, const Kernels& kernels, bool guarded)
      : staged_(stage(c, kernels)), guard_(guarded ? kGuardBytes : 0) {
    const Call& call = staged_.call;
    Names inputs;
    Names args;
    for (const Operand& operand : call.inputs) {
      const auto* number = std::get_if<Number>(&operand);
      const auto* tensor = std::get_if<Placed>(&operand);
      inputs.push_back(tensor != nullptr ? tensor_value(*tensor)
                                         : c_value(number != nullptr ? *number : Arg()));
    }
    for (const auto& [name, value] : call.args)
      args.push_back(fmt::format(".name = {}, {}", c_string(name), c_value(value)));
    Names outputs = call.form == Form::InPlace ? Names{inputs[0]} : Names{};
    for (const Placed& out : call.out) outputs.push_back(tensor_value(out));
    const Names fields{declare("inputs", inputs), declare("args", args),
                       declare("outputs", outputs)};
    const Names label = split(call.callee, '#');
    lines.push_back(fmt::format("OpsieveCall call = {{{}, {}, \"\"}};", c_string(label[0]),
                                join(fields, ", ")));
    lines.push_back(fmt::format("int answer = run({}, &call);", label.size() > 1 ? label[1] : "1"));
    lines.emplace_back(R"(printf("it answers %d\n", answer), fflush(stdout);)");
  }

  // Once the outputs are restored, every storage must equal its copy from before the call.
  Names check_storages() const {
    Names checks;
    for (const auto& [buffer, size] : sizes_) {
      checks.push_back(fmt::format(
          "for (size_t o = 0; o < call.output_count; ++o)\n"
          "    for (int64_t i = 0; i < opsieve_numel(&call.outputs[o].tensor); ++i) {{\n"
          "      char* at = element(&call.outputs[o].tensor, i);\n"
          "      if (at >= storage{0} && at < storage{0} + {1})\n"
          "        memcpy(at, (const char*)words{0} + (at - storage{0}), "
          "call.outputs[o].tensor.dtype.bits / 8);\n"
          "    }}",
          buffer, size));
      checks.push_back(fmt::format(
          "CHECK(memcmp(storage{0}, words{0}, {1}) == 0, \"storage{0} changed\");", buffer, size));
    }
    return checks;
  }

  Names lines;

 private:
  std::string declare(const char* name, const Names& values) {
    if (values.empty()) return "NULL, 0";
    lines.push_back(
        fmt::format("OpsieveValue {}[] = {{\n      {{{}}}}};", name, join(values, "},\n      {")));
    return fmt::format("{}, {}", name, values.size());
  }

  void write_storage(const Placed& t) {
    const auto [begin, size] = staged_.call.buffers[t.buffer];
    const std::byte* const start = staged_.memory().data() + begin;
    const std::vector<std::byte> bytes =
        t.blocked() ? pack_blocked(t, start) : std::vector(start - guard_, start + size + guard_);
    const int64_t width = size_of(real_dtype(t.dtype));
    if (std::ssize(bytes) / width > kMaxValuesInRepro) throw TooLargeToList{};
    std::string words;
    for (int64_t at = 0; at < std::ssize(bytes); at += width) {
      uint64_t word = 0;
      std::memcpy(&word, &bytes[at], width);
      words += fmt::format("{}{:#x},", at % 32 == 0 ? "\n      " : " ", word);
    }
    sizes_[t.buffer] = bytes.size();
    lines.push_back(fmt::format("static const uint{}_t words{}[] = {{{}}};", 8 * width, t.buffer,
                                words.empty() ? "0" : words));
    lines.push_back(
        fmt::format("char* storage{0} = upload(words{0}, {1});", t.buffer, bytes.size()));
  }

  std::string tensor_value(const Placed& t) {
    if (!sizes_.contains(t.buffer)) write_storage(t);
    const DLDataType type = dlpack_type(t.dtype);
    return fmt::format(
        ".kind = OPSIEVE_TENSOR, .format = {},\n       .tensor = {{storage{} + {}, device, {}, "
        "{{{}, {}, 1}}, {}, {}, 0}}",
        t.blocked() ? t.format : kFormatUndefined, t.buffer,
        t.blocked() ? 0 : guard_ + t.offset * size_of(t.dtype), t.rank(), type.code, type.bits,
        c_list(t.shape), c_list(t.strides));
  }

  Staged staged_;
  int64_t guard_;
  std::map<int, size_t> sizes_;  // of the storages, by buffer
};

// C has no such types, so the byte at `at` is looked up in a table.
std::string c_load_float8(DType dtype) {
  std::string values;
  for (uint32_t bits = 0; bits < 256; ++bits)
    values += (bits % 8 == 0 ? "\n        " : " ") +
              c_real(decode_narrow(bits, float_limits(dtype))) + ",";
  return fmt::format("(const double[]){{{}}}[*(uint8_t*)at]", values);
}

// An expression for the element at `at`.
std::string c_load(DType dtype) {
  if (is_float8(dtype)) return c_load_float8(dtype);
  constexpr std::array kTypes{"uint8_t",  "uint8_t", "int8_t", "int16_t", "int32_t", "int64_t",
                              "_Float16", "",        "float",  "double",  "float",   "double"};
  return dtype == DType::BFloat16 ? "bfloat16(at)"
                                  : fmt::format("(({}*)at)[0]", kTypes[static_cast<size_t>(dtype)]);
}

std::string c_condition(const Accepted& accepted, DType dtype) {
  Names parts;
  for (const int64_t value : accepted.integers) parts.push_back("got == " + c_integer(value));
  for (const auto [lo, hi] : accepted.intervals) {
    const bool one_zero = lo == 0 && hi == 0 && std::signbit(lo) == std::signbit(hi);
    parts.push_back(one_zero
                        ? fmt::format("(got == 0 && {}signbit(got))", std::signbit(lo) ? "" : "!")
                        : fmt::format("({} <= got && got <= {})", c_real(lo), c_real(hi)));
  }
  for (const auto& [centre, radius] : accepted.complex_bounds) {
    const auto real = [](Wide x) { return c_real(static_cast<double>(x)); };
    parts.push_back(fmt::format("hypot(got - {}, (({}*)at)[1] - {}) <= {}", real(centre.real()),
                                dtype == DType::Complex64 ? "float" : "double", real(centre.imag()),
                                real(radius)));
  }
  if (accepted.nan)
    parts.emplace_back(accepted.complex_bounds.empty() ? "isnan(got)" : "!isfinite(got)");
  return parts.empty() ? "0" : join(parts, " || ");
}

Names c_check_number(const Case& c, const Verdict& verdict) {
  const WrongElement& wrong = *verdict.tally.first;
  const Plan plan = plan_outputs(c);
  const auto& [dtype, shape] = verdict.results[wrong.output];
  const bool updated = wrong.output >= std::ssize(plan.results);
  const size_t place =
      updated ? updated_inputs(c, plan)[wrong.output - plan.results.size()] : wrong.output;
  // An element of a selection can be acceptable alone but wrong, as a repeated index is.
  const std::string right = wrong.accepted.contains(wrong.got)
                                ? "got != " + c_real(wrong.got.real())
                                : c_condition(wrong.accepted, dtype);
  return {fmt::format("char* at = element(&call.{}[{}].tensor, {});",
                      updated ? "inputs" : "outputs", place, wrong.index),
          fmt::format("{} got = {};", is_integral(dtype) ? "int64_t" : "double", c_load(dtype)),
          fmt::format("CHECK({}, \"%s is %.17g; right is %s\", {}, (double)got, {});", right,
                      c_string(element_name(c, wrong.output, shape, wrong.index)),
                      c_string(verdict.expected))};
}

Names c_checks(const Confirmed& example, const PluginCallWriter& writer) {
  const Verdict& verdict = example.verdict;
  if (verdict.kind == Kind::Memory) return writer.check_storages();
  if (verdict.kind <= Kind::Hang) return {};
  const std::string right = verdict.invalid ? "OPSIEVE_ERROR" : "OPSIEVE_OK";
  Names checks{fmt::format(
      "CHECK(answer == {0}, \"it answers %d (%.511s), not {0}\", answer, call.message);", right)};
  if (!verdict.wording.empty())
    checks.push_back(
        fmt::format("CHECK(strstr(call.message, {0}), \"its message lacks: %s\", {0});",
                    c_string(verdict.wording)));
  if (verdict.symptom() == Kind::Value)
    std::ranges::move(c_check_number(example.c, verdict), std::back_inserter(checks));
  return checks;
}

}  // namespace

Names plugin_repro(const Finding& finding) {
  const Confirmed& example = finding.example;
  Names lines;
  for (const Row& row : describe_case(example.c, finding.kernels)) {
    if (row[0] != "note") lines.push_back(fmt::format("// {:5} {}", row[0], row[1]));
  }
  const std::string library = std::filesystem::absolute(*finding.device.kernel_file()).string();
  lines.insert(
      lines.end(),
      {"//", "// cc repro.c -I PREFIX/include -ldl -lm && ./a.out [PLUGIN.so]",
       "// Add the plug-in's -fsanitize flags, if it has any.",
       "// It exits with 0 once the defect is gone.", std::string(kPrelude),
       "int main(int argc, char** argv) {",
       fmt::format("  void* library = dlopen(argc > 1 ? argv[1] : {}, RTLD_NOW);",
                   c_string(library)),
       "  if (!library) return fprintf(stderr, \"%s\\n\", dlerror()), 2;",
       "  plugin = ((const OpsievePlugin* (*)(void))dlsym(library, \"opsieve_plugin\"))();",
       "  DLDevice device = plugin->device.device_type ? plugin->device : (DLDevice){kDLCPU, 0};"});
  if (example.verdict.kind == Kind::Hang) lines.emplace_back("  alarm(60);");
  const auto add_block = [&](const std::string& opening, const Names& call, const Names& checks) {
    lines.push_back("  " + opening + "{");
    for (const Names& part : {call, checks}) {
      for (const std::string& line : part) lines.push_back("    " + line);
    }
    lines.emplace_back("  }");
  };
  for (const Case& earlier : example.c.before) {
    if (kernel_for(finding.kernels, earlier) != nullptr)
      add_block("", PluginCallWriter(earlier, finding.kernels, false).lines, {});
  }
  const PluginCallWriter writer(example.c, finding.kernels, example.verdict.kind == Kind::Memory);
  add_block(example.flaky ? "for (int round = 0; round < 1000; ++round) " : "", writer.lines,
            c_checks(example, writer));
  lines.insert(lines.end(), {"  _exit(0);", "}"});
  return lines;
}

}  // namespace opsieve
