// The reports of a run. Each escapes text that comes from a device, a file or a note.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "triage/run.h"

namespace opsieve {

// Gives the findings their repros, which the other reports show, and writes every file of the
// results folder. Throws InputError.
void save_results(Run& run, const Deadline& deadline = Deadline::never());

std::string terminal_report(const Run& run);
std::string summary_json(const Run& run);
std::string junit_xml(const Run& run);
std::string html_report(const Run& run);
std::string markdown_summary(const Run& run);
std::string markdown_bug_report(const Run& run, const Finding& finding);

// One pytest file that runs the repros. Nothing if there are none.
std::optional<std::string> pytest_file(const Run& run);
// Patches such a file from release 1, so that a bare `pytest` does not collect it either.
void update_pytest_file(const Path& path);

// What the reports share.
using Row = Names;
using Table = std::vector<Row>;

// Each row a label and its text: the call, its tensors, and its earlier calls.
Table describe_case(const Case& c, const Kernels& kernels = {});
// The same, with when it fails, what came back, what is accepted and how to replay it.
Table describe_finding(const Run& run, const Finding& finding);
// Of the wrong element, before it is rounded. Empty for a failure that is no wrong number.
std::string true_value_text(const Verdict& verdict);
// The first row of each of these is its heading.
Table cause_table(std::span<const Cause> causes);
Table operator_table(const Run& run);
Table device_table(const Run& run);
// What a reader should not miss: unsupported cases, fallbacks, fixed issues, skipped files.
Names remarks(const Run& run);

// In columns, each line starting with `indent`. Columns of numbers align to the right.
std::string plain_table(const Table& table, const std::string& indent = "");
// For HTML and XML.
std::string escape_markup(std::string_view text);

}  // namespace opsieve
