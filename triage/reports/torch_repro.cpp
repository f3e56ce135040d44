// Python that rebuilds a case with PyTorch alone, and asserts what the oracle does.
#include <fmt/core.h>

#include <algorithm>

#include "oracles/judge.h"
#include "oracles/signature.h"
#include "triage/reports/reports.h"

namespace opsieve {
namespace {

constexpr int64_t kMaxListed = 1 << 20;
struct TooLarge {};

std::string type_of(DType dtype) { return "dtype=torch." + name(dtype); }

// Lines that build `variable` as a contiguous tensor with the elements of `view`.
Names build_values(const std::string& variable, const View& view, const std::string& device) {
  const int64_t n = view.numel();
  const std::string rest = fmt::format("{}, device={}", type_of(view.dtype), device);
  const auto literal = [&](int64_t i) { return to_python(view.at(i), view.dtype); };
  if (n == 0) return {fmt::format("{} = torch.empty({}, {})", variable, to_text(view.shape), rest)};
  const Number usual = view.at(n / 2);
  Shape others;
  for (int64_t i = 0; i < n && others.size() <= 8; ++i) {
    if (view.at(i) != usual) others.push_back(i);
  }
  Names lines;
  if (n > 8 && others.size() <= 4) {
    lines = {fmt::format("{} = torch.full({}, {}, {})", variable, to_text(view.shape),
                         literal(n / 2), rest)};
    for (const int64_t i : others)
      lines.push_back(
          fmt::format("{}{} = {}", variable, to_text(coordinates_of(i, view.shape)), literal(i)));
  } else {
    if (n > kMaxListed) throw TooLarge{};
    Names values;
    for (int64_t i = 0; i < n; ++i) values.push_back(literal(i));
    const std::string list = view.shape.empty() ? values[0] : "[" + join(values, ", ") + "]";
    const std::string reshape =
        view.shape.size() > 1 ? ".reshape(" + to_text(view.shape) + ")" : "";
    lines = {fmt::format("{} = torch.tensor({}, {}){}", variable, list, rest, reshape)};
  }
  // PyTorch drops the sign of a NaN on the way to bfloat16.
  Shape negative_nans;
  for (int64_t i = 0; view.dtype == DType::BFloat16 && i < n; ++i) {
    if (view.at(i) == Number::of_float(-NAN)) negative_nans.push_back(i);
  }
  if (!negative_nans.empty())
    lines.push_back(fmt::format("{}.view(-1).view(torch.int16)[{}] = -64  # -nan", variable,
                                to_text(negative_nans)));
  return lines;
}

// The statements of one call.
class CallWriter {
 public:
  // With `guarded`, every tensor is a view of a storage that ends in poison.
  CallWriter(const Case& c, bool guarded) : c_(c), staged_(stage(c)), guarded_(guarded) {
    const Call& call = staged_.call;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (const auto* tensor = std::get_if<Placed>(&call.inputs[i])) {
        build(input_name(i), *tensor);
      } else {
        lines.push_back(
            fmt::format("{} = {}", input_name(i), to_python(std::get<Number>(call.inputs[i]))));
      }
    }
    for (size_t i = 0; i < call.out.size(); ++i) build(out_name(c, i), call.out[i]);
    if (c.options.find("threads") != nullptr || staged_.elements > 4096) {
      lines.push_back(fmt::format("torch.set_num_threads({})", c.options.integer("threads", 1)));
    }
  }

  // The statement that makes the call, and binds its results to their names.
  std::string statement() const {
    Case complete = c_;  // with what the operator derives
    complete.args = staged_.call.args;
    complete.inputs.resize(staged_.call.inputs.size());
    const std::string results = join(find_operator(c_.op).results, ", ");
    const bool augmented = c_.form == Form::InPlace && c_.spelling == Spelling::Operator;
    return augmented ? fmt::format("{0} = a; {0} {1} b", results, staged_.call.callee)
                     : results + " = " + call_text(complete);
  }

  // Checks that the call writes to its destinations alone.
  Names guarded_call() const {
    Names check;
    for (const auto& [buffer, storage] : storages_)
      check.push_back(fmt::format("{0}_before = {0}.clone()", storage));
    check.insert(check.end(), {"try:", "    " + statement(), "except RuntimeError:", "    pass"});
    for (const auto& [variable, tensor] : built_) {
      if (variable.starts_with("out") || (variable == "a" && c_.form == Form::InPlace)) {
        check.push_back(fmt::format("{}_before{}.copy_({}{})", storages_.at(tensor.buffer),
                                    as_view(tensor), storages_.at(tensor.buffer), as_view(tensor)));
      }
    }
    for (const auto& [buffer, storage] : storages_) {
      check.push_back(
          fmt::format("assert torch.equal({0}.view(torch.uint8), {0}_before.view(torch.uint8)), "
                      "\"{0} changed\"",
                      storage));
    }
    return check;
  }

  Names lines;

 private:
  static std::string as_view(const Placed& t) {
    return fmt::format(".as_strided({}, {}, {})", to_text(t.shape), to_text(t.strides), t.offset);
  }

  void build(const std::string& variable, const Placed& t) {
    const auto twin = std::ranges::find_if(built_, [&](const auto& other) {
      return other.second.buffer == t.buffer && static_cast<const Layout&>(other.second) == t;
    });
    if (twin != built_.end()) {
      lines.push_back(fmt::format("{} = {}", variable, twin->first));
    } else {
      build_dense(variable, t);
      if (t.sparse) lines.push_back(fmt::format("{0} = {0}.to_sparse()", variable));
      if (t.blocked())
        lines.push_back(
            fmt::format("{0} = torch_npu.npu_format_cast({0}, {1})", variable, t.format));
      if (!t.names.empty())
        lines.push_back(
            fmt::format("{0} = {0}.refine_names(*{1})", variable, to_text(Arg(t.names))));
    }
    built_.emplace_back(variable, t);
  }

  void build_dense(const std::string& variable, const Placed& t) {
    const std::string device = t.host ? "\"cpu\"" : "device";
    const auto append = [&](const Names& more) {
      lines.insert(lines.end(), more.begin(), more.end());
    };
    const int64_t stored = staged_.call.buffers[t.buffer].size / size_of(t.dtype);
    if (!guarded_ && t.strides == contiguous_strides(t.shape) && stored == t.numel() &&
        !shares_buffer(t)) {
      return append(build_values(variable, staged_.view(t), device));
    }
    if (storages_.emplace(t.buffer, variable + "_storage").second) {
      const Placed whole{{.dtype = t.dtype, .shape = {stored + (guarded_ ? 4 : 0)}, .strides = {1}},
                         t.buffer};
      append(build_values(storages_.at(t.buffer), staged_.view(whole), device));
    }
    lines.push_back(variable + " = " + storages_.at(t.buffer) + as_view(t));
  }

  bool shares_buffer(const Placed& t) const {
    const std::vector<const Tensor*> all = c_.tensors();
    return std::ranges::any_of(all, [&](const Tensor* a) {
      return static_cast<const Layout&>(*a) == t && std::ranges::any_of(all, [&](const Tensor* b) {
               return share_storage(*a, *b) && !same_view(*a, *b);
             });
    });
  }

  const Case& c_;
  Staged staged_;
  bool guarded_;
  std::vector<std::pair<std::string, Placed>> built_;
  std::map<int, std::string> storages_;  // by buffer
};

// A Python condition on `got`.
std::string condition_of(const Accepted& accepted) {
  const auto exact = [](double value) { return to_python(Number::of_float(value)); };
  Names parts;
  for (const int64_t value : accepted.integers) parts.push_back(fmt::format("got == {}", value));
  for (const auto [lo, hi] : accepted.intervals) {
    const bool one_zero = lo == 0 && hi == 0 && std::signbit(lo) == std::signbit(hi);
    parts.push_back(one_zero   ? fmt::format("repr(got.real) == \"{}\"", exact(lo))
                    : lo == hi ? fmt::format("got == {}", exact(hi))
                               : fmt::format("{} <= got.real <= {}", exact(lo), exact(hi)));
  }
  for (const Disc& disc : accepted.discs) {
    const Number centre = Number::of_complex(static_cast<double>(disc.centre.real()),
                                             static_cast<double>(disc.centre.imag()));
    parts.push_back(fmt::format("abs(got - {}) <= {}", to_python(centre),
                                exact(static_cast<double>(disc.radius))));
  }
  if (accepted.nan) parts.emplace_back(accepted.discs.empty() ? "got != got" : "got - got != 0");
  return join(parts, " or ");
}

// Any valid selection passes, so the assertions are on the whole answer.
Names check_selection(const Case& c) {
  const int64_t dim = c.args.integer("dim", -1);
  const std::string order = fmt::format("({}, descending={}).values", dim,
                                        c.args.flag("largest", true) ? "True" : "False");
  return {
      "def same(x, y): return bool(((x == y) | (x.isnan() & y.isnan())).all())",
      "a, values, indices = (torch.atleast_1d(x.cpu()) for x in (kept, values, indices))",
      fmt::format("right = a.sort{}.narrow({}, 0, values.size({}))", order, dim, dim),
      fmt::format("assert same(values{}, right), f\"values are {{values}}, not {{right}}\"",
                  c.args.flag("sorted", true) ? "" : ".sort" + order),
      fmt::format(
          "assert same(a.gather({}, indices), values), f\"indices {{indices}} point elsewhere\"",
          dim),
      fmt::format(
          "assert indices.sort({0}).values.diff(dim={0}).all(), f\"indices {{indices}} repeat\"",
          dim)};
}

Names check_number(const Case& c, const Verdict& verdict) {
  const WrongElement& wrong = *verdict.tally.first;
  const Operator& op = find_operator(c.op);
  const Shape& shape = verdict.results[wrong.output].shape;
  const std::string element = element_name(op, wrong.output, shape, wrong.index);
  const bool sparse = std::ranges::any_of(c.tensors(), &Tensor::sparse);
  const std::string& result = op.results[wrong.output];
  return {fmt::format("got = {}{}{}.item()", result, sparse ? ".to_dense()" : "",
                      element.substr(result.size())),
          fmt::format("assert {}, f\"{} is {{got}}; right is {} (seen: {})\"",
                      condition_of(wrong.accepted), element, verdict.expected,
                      to_text(wrong.got, verdict.results[wrong.output].dtype))};
}

Names check_types(const Case& c, const Verdict& verdict) {
  Names lines;
  for (size_t i = 0; i < verdict.results.size(); ++i) {
    const std::string& result = find_operator(c.op).results[i];
    lines.push_back(fmt::format("got = ({0}.dtype, list({0}.shape))", result));
    const std::string right = fmt::format("(torch.{}, {})", name(verdict.results[i].dtype),
                                          to_text(verdict.results[i].shape));
    lines.push_back(
        fmt::format("assert got == {0}, f\"{1} is {{got}}; right is {0}\"", right, result));
    if (verdict.manner == "another tensor") {
      lines.push_back(fmt::format("assert {} is {}, \"it returned another tensor\"", result,
                                  c.out.empty() ? "a" : out_name(c, i)));
    }
    for (size_t input = 0; verdict.manner == "aliases an input" && input < c.inputs.size();
         ++input) {
      if (c.tensor(input) == nullptr) continue;
      lines.push_back(fmt::format(
          "assert {0}.storage().data_ptr() != {1}.storage().data_ptr(), \"it aliases {1}\"", result,
          input_name(input)));
    }
  }
  return lines;
}

Names call_and_check(const Confirmed& example, const CallWriter& writer,
                     const std::string& synchronize) {
  const auto& [c, verdict] = static_cast<const Failure&>(example);
  const std::string statement = writer.statement() + synchronize;
  const auto after = [&](Names first, const Names& checks) {
    first.insert(first.end(), checks.begin(), checks.end());
    return first;
  };
  const std::string seen = "  # seen: " + printable(verdict.observed, 200);
  if (verdict.kind == Kind::Memory) return writer.guarded_call();
  if (verdict.kind == Kind::Meta) return after({statement + seen}, check_types(c, verdict));
  if (verdict.symptom() == Kind::Value) {
    const bool selects = find_operator(c.op).family == Family::Selection;
    return selects ? after({"kept = a.clone()", statement + seen}, check_selection(c))
                   : after({statement}, check_number(c, verdict));
  }
  if (verdict.kind == Kind::Error && !verdict.invalid) return {statement + seen};
  Names lines{"try:", "    " + statement + seen, "except Exception as error:"};
  if (verdict.kind <= Kind::Hang) {
    if (verdict.kind == Kind::Hang)
      lines.insert(lines.begin(), "faulthandler.dump_traceback_later(60, exit=True)");
    return after(lines, {"    print(error)  # an error is fine"});
  }
  const std::string on_error =
      verdict.wording.empty()
          ? "    print(error)"
          : fmt::format("    assert {} in str(error), error", json_string(verdict.wording));
  return after(lines, {on_error, "else:",
                       fmt::format("    raise AssertionError({})",
                                   json_string("expected " + verdict.expected))});
}

Names repro_lines(const Finding& finding, const std::string& device) {
  const Case& c = finding.example.c;
  const std::string type = device.substr(0, device.find(':'));
  const std::string synchronize = type == "cuda" || type == "npu" || type == "xpu" || type == "mps"
                                      ? fmt::format("; torch.{}.synchronize()", type)
                                      : "";
  Names lines{"import torch"};
  if (finding.example.verdict.kind == Kind::Hang)
    lines.insert(lines.begin(), "import faulthandler");
  if (type == "npu") {
    const bool jit = c.op == "ifmr" || c.options.flag("jit_compile", false);
    lines.insert(
        lines.end(),
        {"import torch_npu", "", "torch_npu.npu.config.allow_internal_format = True",
         fmt::format("torch_npu.npu.set_compile_mode(jit_compile={})", jit ? "True" : "False")});
  }
  lines.insert(lines.end(), {"", fmt::format("device = {}  # {}", json_string(device),
                                             printable(finding.device_description))});
  for (const Case& earlier : c.before) {
    const CallWriter writer(earlier, false);
    lines.insert(lines.end(), writer.lines.begin(), writer.lines.end());
    lines.insert(lines.end(), {"try:", "    " + writer.statement(),
                               "except Exception as error:", "    print(error)"});
  }
  const CallWriter writer(c, finding.example.verdict.kind == Kind::Memory);
  if (finding.example.flaky) lines.emplace_back("for _ in range(1000):  # it fails only sometimes");
  for (const Names& part : {writer.lines, call_and_check(finding.example, writer, synchronize)}) {
    for (const std::string& line : part)
      lines.push_back((finding.example.flaky ? "    " : "") + line);
  }
  return lines;
}

}  // namespace

std::optional<std::string> torch_repro(const Finding& finding) {
  const std::optional<std::string> device = finding.device.torch_device();
  if (!device) return std::nullopt;
  try {
    return join(repro_lines(finding, *device), "\n") + "\n";
  } catch (const TooLarge&) {
    return std::nullopt;
  }
}

std::optional<std::string> pytest_file(const Run& run) {
  std::string tests;
  for (const Finding& finding : run.findings) {
    const std::optional<std::string> repro = torch_repro(finding);
    if (!repro) continue;
    std::string function = finding.id;
    std::ranges::replace(function, '-', '_');
    const std::string mark =
        finding.is_new() ? ""
                         : fmt::format("@pytest.mark.xfail(reason=\"{}\")\n", finding.standing());
    tests += fmt::format("\n\n{}def test_{}():\n    run(\n", mark, function);
    for (size_t at = 0; at < repro->size();) {
      const size_t end = repro->find('\n', at) + 1;
      tests += "        " + json_string(repro->substr(at, end - at)) + "\n";
      at = end;
    }
    tests += "    )\n";
  }
  if (tests.empty()) return std::nullopt;
  return R"("""The findings of opsieve. Each runs in its own process, since some kill it."""

import subprocess
import sys

import pytest


def run(source):
    done = subprocess.run([sys.executable, "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stderr}"
)" + tests;
}

}  // namespace opsieve
