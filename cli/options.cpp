#include "cli/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "search/environment.h"

namespace opsieve {

std::vector<Setup> Options::setups() const {
  const Names interpreters =
      pythons.empty() ? Names{from_environment("OPSIEVE_PYTHON", DeviceSpec{}.python)} : pythons;
  std::vector<Setup> all;
  for (const std::string& device :
       devices.empty() ? Names{impl.empty() ? "sim" : "torch:cpu"} : devices) {
    for (const std::string& python : interpreters) {
      Setup setup{{device, python, timeout, impl}};
      setup.profile = profile_for(setup.device, profile);
      setup.searching = command == "check" || command == "fuzz";
      if (!against.empty()) setup.against = {against, python, timeout};
      all.push_back(setup);
      if (!setup.device.is_python()) break;
    }
  }
  return all;
}

bool Options::has_kernel_file() const {
  return std::ranges::any_of(setups(),
                             [](const Setup& s) { return s.device.kernel_file().has_value(); });
}

bool Options::wants(const std::string& kind) const {
  static const Names kKinds{"calls", "gradients", "programs"};
  Names asked = split(join(only, ","), ',');
  for (std::string& word : asked)
    word = kKinds[reading("--only", [&] { return choose("kind of case", word, kKinds); })];
  return asked.empty() || std::ranges::count(asked, kind) > 0;
}

bool Options::draws_programs(const DeviceSpec& device) const {
  if (only.empty()) return device.compiles_programs() && ops.empty();
  if (wants("programs") && !device.runs_programs())
    throw InputError(
        "--only programs: it needs a framework's device, such as inductor:cpu, and no --impl");
  return wants("programs");
}

Scope Options::scope() const {
  Scope scope{.calls = wants("calls")};
  if (!dtypes.empty()) {
    DTypes typed;
    for (const std::string& dtype : split(join(dtypes, ","), ','))
      typed.push_back(reading("--dtype", [&] { return parse_dtype(dtype); }));
    // In one order however they were typed, so that the cases are the same.
    scope.dtypes = Scope{typed}.among(all_dtypes());
  }
  if (max_elements) scope.max_elements = scope.model_elements = *max_elements;
  return scope;
}

std::vector<const Operator*> Options::operators() const {
  Names asked = split(join(ops, ","), ',');
  for (std::string& op : asked) op = reading("--op", [&] { return find_operator(op).name; });
  std::vector<const Operator*> chosen;
  if (std::ranges::count(asked, kProgram) > 0 && operator_named(kProgram) == nullptr)
    throw InputError("--op: for programs, give --only programs");
  const Scope within =
      wants("calls") || wants("programs") ? Scope{scope().dtypes} : scope().for_gradients();
  for (const Operator& op : all_operators()) {
    const bool wanted =
        (asked.empty() || std::ranges::count(asked, op.name) > 0) && (within.calls || op.gradient);
    if (wanted && !within.among(op.dtypes).empty()) chosen.push_back(&op);
  }
  if (chosen.empty() && !within.calls)
    throw InputError(
        "--only gradients: it needs a differentiable operator and a float dtype; see `opsieve "
        "ops`");
  if (chosen.empty()) {
    throw InputError(
        fmt::format("--dtype: {} takes none of these; see `opsieve ops`", join_or(asked)));
  }
  return chosen;
}

FailOn Options::parsed_fail_on() const {
  return reading("--fail-on", [&] { return FailOn::parse(fail_on); });
}

Shard Options::parsed_shard() const {
  Shard parsed;
  char slash = 0;
  std::istringstream text(shard);
  const bool read = text >> parsed.index >> slash >> parsed.count && slash == '/' && text.eof();
  if (!read || parsed.index < 0 || parsed.count < std::max<int64_t>(parsed.index, 1)) {
    throw InputError(
        fmt::format("--shard: expected I/N with I from 0 to N, not '{}'", printable(shard, 60)));
  }
  // Some schedulers count from 0 and some from 1.
  return {parsed.index % parsed.count, parsed.count};
}

Args Options::parsed_device_options() const {
  Args parsed;
  for (const std::string& setting : device_options) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos)
      throw InputError(
          fmt::format("--device-option: expected K=V, not '{}'", printable(setting, 60)));
    NamedArg option = reading("--device-option", [&] {
      return parse_option(setting.substr(0, equals), setting.substr(equals + 1));
    });
    parsed.set(option.name, std::move(option.value));
  }
  return parsed;
}

}  // namespace opsieve
