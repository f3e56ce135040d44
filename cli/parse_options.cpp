#include <CLI/CLI.hpp>
#include <charconv>

#include "cli/options.h"

namespace opsieve {
namespace {

// Reads "1000000", "1,000,000", "1_000_000" and "1e6" alike, and never as octal.
CLI::Validator whole_number(uint64_t least, uint64_t most = INT64_MAX) {
  const auto check = [=](std::string& text) -> std::string {
    std::erase_if(text, [](char c) { return c == ',' || c == '_'; });
    char* end = nullptr;
    const long double value = std::strtold(text.c_str(), &end);
    if (text.empty() || *end != '\0' || !(value >= least && value <= most) ||
        value != std::trunc(value)) {
      return "expected a whole number from " + std::to_string(least) + " to " +
             std::to_string(most) + ", not '" + printable(text, 40) + "'";
    }
    text = std::to_string(static_cast<uint64_t>(value));
    return {};
  };
  return {check, ""};
}

CLI::Validator seconds() {
  const auto check = [](const std::string& text) -> std::string {
    const double value = std::strtod(text.c_str(), nullptr);
    return value > 0 && value < 1e9
               ? ""
               : "expected a number of seconds above 0, not '" + printable(text, 40) + "'";
  };
  return {check, ""};
}

// Reads "1.5GB", "2GiB", "64 M" and "1000000". GB and GiB are both 2^30 bytes.
CLI::Validator size_in_bytes() {
  const auto check = [](std::string& text) -> std::string {
    char* unit = nullptr;
    const double number = std::strtod(text.c_str(), &unit);
    std::string one = std::string("1") + unit;
    const bool has_unit = CLI::AsSizeValue(false)(one).empty();
    const double bytes = has_unit ? number * std::stod(one) : NAN;
    if (unit == text.c_str() || !(bytes >= 0 && bytes < 0x1p63))
      return "expected a size such as 500MB or 1.5GiB, not '" + printable(text, 40) + "'";
    text = std::to_string(static_cast<int64_t>(bytes));
    return {};
  };
  return {check, ""};
}

void add_memory_limit(CLI::App& app, Options& o) {
  app.add_option("--memory-limit", o.memory_limit,
                 "Refuse a case file whose tensors take more (default 2GiB)")
      ->transform(size_in_bytes())
      ->type_name("SIZE");
}

void add_reading(CLI::App& app, Options& o) {
  app.add_option("--profile", o.profile,
                 "The accuracy asked for: " + join(Profile::built_in(), ", ") + ", or a file")
      ->type_name("P");
  add_memory_limit(app, o);
}

void add_device(CLI::App& app, Options& o, bool several) {
  const std::string more = several ? "; repeat it to compare" : "";
  const auto repeatable = [&](CLI::Option* option) {
    option->allow_extra_args(false);
    if (!several) option->expected(1)->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  };
  repeatable(app.add_option("--device", o.devices,
                            "sim (default), sim:FAULT[,FAULT], torch:DEVICE, inductor:DEVICE, "
                            "jax:cpu, mlx:cpu, ort:cpu or plugin:FILE.so" +
                                more)
                 ->type_name("D"));
  repeatable(app.add_option("--python", o.pythons,
                            "The interpreter that has the framework (default python3)" + more)
                 ->type_name("EXE"));
  app.add_option("--impl", o.impl, "Check this file's functions in place of PyTorch's")
      ->type_name("FILE.py");
  app.add_option("--timeout", o.timeout, "When a small call counts as hung")
      ->check(seconds())
      ->type_name("SECONDS");
  add_reading(app, o);
}

void add_reporting(CLI::App& app, Options& o) {
  app.add_option("--shrink-time", o.shrink_time,
                 "The most to spend on shrinking one failure (default 10)")
      ->check(seconds())
      ->type_name("SECONDS");
  app.add_option(
         "--known", o.known,
         "Issues already known: a file, or " + join_or(built_in_known()) + "; it may be repeated")
      ->allow_extra_args(false)
      ->type_name("FILE");
  app.add_option(
         "--fail-on", o.fail_on,
         "The kinds of new finding that fail the run, such as crash,memory,value (default all)")
      ->allow_extra_args(false)
      ->type_name("KINDS");
  app.add_option("--out", o.out, "Where results go (default opsieve-out)")->type_name("DIR");
  app.add_flag("--json", o.json, "Print the summary as JSON, and nothing else");
}

void add_running(CLI::App& app, Options& o, bool several) {
  add_device(app, o, several);
  app.add_option("--against", o.against,
                 "A reference device; failures that it shares do not fail the run")
      ->type_name("D");
  app.add_option("--device-option", o.device_options,
                 "Such as threads=N, jit_compile=true, cudnn=true or precision=tf32")
      ->allow_extra_args(false)
      ->type_name("K=V");
  app.add_option("--op", o.ops, "Only these operators")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  app.add_option("--dtype", o.dtypes, "Only these dtypes")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  app.add_option("--only", o.only,
                 "Some of calls, gradients and programs (default all that the device has; programs "
                 "only if it compiles)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("KIND");
  app.add_option("--max-elements", o.max_elements, "The most elements in one tensor")
      ->transform(whole_number(1))
      ->type_name("N");
  app.add_option("--time", o.time, "Stop after this long")->check(seconds())->type_name("SECONDS");
  app.add_option("--min-cases", o.min_cases, "Fail if an operator gets fewer checked cases")
      ->transform(whole_number(0))
      ->type_name("N");
  app.add_option("--seed", o.seed, "The same seed and count give the same cases (default 1)")
      ->transform(whole_number(0, UINT64_MAX))
      ->type_name("S");
  app.add_option("--jobs", o.jobs, "Workers to run at once (default 1)")
      ->transform(whole_number(1, 1024))
      ->type_name("J");
  add_reporting(app, o);
}

void add_search(CLI::App& app, Options& o, const std::string& by_default) {
  app.add_option("--cases", o.cases, "How many, over all operators (" + by_default + ")")
      ->transform(whole_number(1))
      ->type_name("N");
  app.add_flag("--stop-early", o.stop_early, "End at the first new finding");
  app.add_option("--shard", o.shard, "Be machine I of N that share the search")->type_name("I/N");
  add_running(app, o, false);
}

void add_audit(CLI::App& audit, Options& o) {
  audit.add_option("COMMAND", o.script);
  audit.add_option("--steps", o.steps, "Only these steps, counted from 0: 5, 100-120 or 100-")
      ->type_name("RANGE");
  audit.add_option("--op", o.ops, "Only these operators, by our names or ATen's")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  audit.add_option("--module", o.modules, "Only within these modules, by path or class")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  audit.add_option("--budget", o.budget, "The most time to cost a process: seconds, or as in 20%")
      ->type_name("TIME");
  audit.add_option("--sample", o.sample, "About how many elements of each large result to judge")
      ->transform(whole_number(1))
      ->type_name("N");
  audit.add_flag("--every-call", o.every_call, "Go on judging a signature that has passed");
  audit.add_flag("--keep-calls", o.keep_calls, "Store each finding's whole call, with its data");
  audit.add_option("--impl", o.impl, "Repeat a failure with this file's function, if it has one")
      ->check(CLI::ExistingFile.description(""))
      ->type_name("FILE.py");
  audit.add_option("--timeout", o.timeout, "When a small call counts as hung, as it is repeated")
      ->check(seconds())
      ->type_name("SECONDS");
  // The Python package's: see python/opsieve/auditing.py.
  audit.add_flag("--attach", o.attach)->group("");
  add_reading(audit, o);
  audit.get_option("--memory-limit")
      ->description("Skip a call whose inputs, or results, take more (default 2GiB)");
  add_reporting(audit, o);
  audit.positionals_at_end();
}

void add_corpus_commands(CLI::App& corpus, Options& o) {
  corpus.require_subcommand(1);
  CLI::App& minimize =
      *corpus.add_subcommand("minimize", "Remove the cases that add no coverage; regressions stay");
  minimize.add_option("DIR", o.corpus)->required();
  add_device(minimize, o, false);
  CLI::App& merge = *corpus.add_subcommand("merge", "Add to a corpus the cases of others");
  merge.add_option("INTO", o.corpus)->required();
  merge.add_option("FROM", o.paths)->required();
  add_reading(merge, o);
}

void add_commands(CLI::App& app, Options& o) {
  CLI::App& check = *app.add_subcommand("check", "Run generated cases, and shrink what fails");
  add_search(check, o, "default 100000, unless --time is given");
  check
      .add_option("--corpus", o.corpus, "Run these cases and variations of them, as after `record`")
      ->type_name("DIR");
  check.add_option("--remember", o.remember, "Keep failures here, and try them first next time")
      ->type_name("DIR");
  check
      .add_flag(
          "--exhaustive", o.exhaustive,
          "Run every 8- and 16-bit float through the unary operators, and every tie through casts")
      ->excludes("--corpus", "--cases");

  CLI::App& fuzz = *app.add_subcommand("fuzz", "The same, guided by coverage and error, resumable");
  fuzz.add_option("--corpus", o.corpus,
                  "Where the search starts from and keeps its cases (default opsieve-corpus)")
      ->type_name("DIR");
  add_search(fuzz, o, "without this or --time, until Ctrl-C");

  CLI::App& replay =
      *app.add_subcommand("replay", "Run case files, or folders of them, as they are");
  replay.add_option("PATH", o.paths)->required();
  add_running(replay, o, true);

  CLI::App& shrink = *app.add_subcommand("shrink", "Minimize one failing case");
  shrink.add_option("FILE", o.paths)->required()->expected(1);
  add_running(shrink, o, false);

  CLI::App& triage =
      *app.add_subcommand("triage", "Replay, shrink and group cases, corpora and earlier results");
  triage.add_option("PATH", o.paths)->required();
  add_running(triage, o, true);
  triage
      .add_flag("--accept", o.accept,
                "Explore around the new findings, and add them to the last --known file")
      ->needs("--known");

  CLI::App& show = *app.add_subcommand("show", "Print a case, and what the oracle accepts");
  show.add_option("FILE", o.paths)->required()->expected(1);
  add_reading(show, o);

  add_audit(*app.add_subcommand("audit",
                                "Name the first wrong call of a script: audit -- python train.py"),
            o);

  CLI::App& record = *app.add_subcommand(
      "record", "Keep the PyTorch calls of a script as cases: record -- python train.py");
  record.add_option("COMMAND", o.script)->required();
  record.add_option("--corpus,--out", o.corpus, "Where they go (default opsieve-corpus)")
      ->type_name("DIR");
  record.add_flag("--json", o.json, "Print the summary as JSON, and nothing else");
  add_memory_limit(record, o);
  record.positionals_at_end();

  CLI::App& ops = *app.add_subcommand("ops", "List the operators, or those that a device has");
  add_device(ops, o, false);
  ops.add_option("--op", o.ops, "Only these operators")->type_name("A,B");
  ops.add_flag("--json", o.json, "As JSON");
  ops.add_flag("--markdown", o.markdown, "As a table in Markdown")->excludes("--json");
  ops.add_flag("--aten", o.aten, "The ATen overloads that have an oracle")->excludes("--markdown");
  CLI::App& devices =
      *app.add_subcommand("devices", "List the devices that can run here, and the planted faults");
  devices.add_option("--python", o.pythons, "The interpreter that has the framework")
      ->expected(1)
      ->type_name("EXE");
  devices.add_flag("--json", o.json, "As JSON");

  // The Python package's: see python/opsieve/assertion.py.
  add_reading(*app.add_subcommand("judge")->group(""), o);

  add_corpus_commands(*app.add_subcommand("corpus", "Minimize or merge corpora"), o);
}

}  // namespace

std::variant<Options, int> parse_options(int argc, const char* const* argv) {
  Options o;
  CLI::App app("Finds the inputs on which a tensor operator is wrong on a device.", "opsieve");
  app.set_version_flag("--version", "opsieve " OPSIEVE_VERSION);
  app.footer(
      "Exit status: 0 nothing new; 1 a new finding; 2 wrong usage or unreadable input;\n"
      "3 the device would not start, too few cases were checked, or the script failed.");
  app.require_subcommand(1);
  add_commands(app, o);
  if (argc > 1 && argv[1][0] != '-') {
    Names commands;
    for (const CLI::App* command : app.get_subcommands([](const CLI::App*) { return true; }))
      commands.push_back(command->get_name());
    if (std::ranges::count(commands, argv[1]) == 0)
      throw InputError(unknown("command", argv[1], commands));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) std::cerr << app.help();
    return argc > 1 && app.exit(error) == 0 ? kNothingNew : kBadInput;
  }
  for (const CLI::App* level = &app; !level->get_subcommands().empty();) {
    level = level->get_subcommands().front();
    o.command = level->get_name();
  }
  return o;
}

}  // namespace opsieve
