#include "triage/reports/repro.h"

#include <fmt/core.h>

#include <algorithm>

#include "triage/reports/reports.h"

namespace opsieve {

std::optional<Repro> repro_of(const Finding& finding) {
  const auto text = [](const Names& lines) { return join(lines, "\n") + "\n"; };
  try {
    if (finding.device.is_python()) return Repro{"repro.py", "python", text(python_repro(finding))};
    if (finding.device.kernel_file()) return Repro{"repro.c", "c", text(plugin_repro(finding))};
    return std::nullopt;
  } catch (const TooLargeToList&) {
    return std::nullopt;
  }
}

std::optional<std::string> pytest_file(const Run& run) {
  std::string tests;
  for (const Finding& finding : run.findings) {
    const std::optional<Repro> repro = repro_of(finding);
    if (!repro || repro->language != "python") continue;
    std::string function = finding.id;
    std::ranges::replace(function, '-', '_');
    const std::string mark =
        finding.is_new() ? ""
                         : fmt::format("@pytest.mark.xfail(reason=\"{}\")\n", finding.standing());
    tests += fmt::format("\n\n{}def test_{}():\n    run(\n", mark, function);
    for (size_t at = 0; at < repro->text.size();) {
      const size_t end = repro->text.find('\n', at) + 1;
      tests += "        " + json_string(repro->text.substr(at, end - at)) + "\n";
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
