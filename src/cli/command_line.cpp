#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/configuration.h"
#include "cli/option_traits.h"

namespace stoker {
namespace {

constexpr int kHelpColumn = 28;

void take_value(const Option& option, const std::string& value) {
  try {
    option.take(value);
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", long_name(option), error.what()));
  }
}

void declare_option(CLI::App& app, const Option& option) {
  if (option.arity == Arity::Flag) {
    app.add_flag_callback(
        option.names, [option] { option.take(""); }, option.help);
    return;
  }
  const auto take_all = [option](const CLI::results_t& values) {
    for (const std::string& value : values) take_value(option, value);
    return true;
  };
  CLI::Option* declared = app.add_option(option.names, take_all, option.help)->type_name(option.value_name);
  const bool positional = is_positional(option);
  declared->required(positional);
  if (option.arity == Arity::One) return;
  // A repeated option takes one value each time, or it would swallow the arguments after it.
  declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (positional) declared->expected(1, -1)->allow_extra_args();
}

std::string examples_text(const std::vector<std::string>& examples) {
  return examples.empty() ? "" : "Examples:\n  " + join(examples, "\n  ");
}

CLI::App* declare_command(CLI::App& program, const Usage& usage) {
  CLI::App* app = program.add_subcommand(usage.name, usage.summary);
  app->group(usage.summary.empty() ? "" : "Commands");
  for (const Option& option : usage.options) declare_option(*app, option);
  app->footer(examples_text(usage.examples));
  return app;
}

GivenOptions given_options(const CLI::App& app, const Usage& usage) {
  GivenOptions given;
  for (const Option& option : usage.options)
    given[long_name(option)] = app.get_option(long_name(option))->results();
  return given;
}

ExitCode parse_and_run(const Subcommands& commands, int argc, const char* const* argv) {
  CLI::App program("Turns a NumPy or PyTorch op into a checked and tuned CUDA kernel.", "stoker");
  program.set_version_flag("--version", "stoker " STOKER_VERSION);
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(kHelpColumn);
  program.footer(examples_text(
      {"stoker optimize rmsnorm.py -o rmsnorm.cu", "stoker check rmsnorm.cu", "stoker optimize --help"}));
  Configuration configuration;
  const std::vector<Usage> usages = configuration.usages(commands);
  std::vector<CLI::App*> apps;
  apps.reserve(commands.size());
  for (const Usage& usage : usages) apps.push_back(declare_command(program, usage));

  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    program.exit(request);
    return ExitCode::Done;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = program.get_subcommands();
    throw UserError(fmt::format("{}; see `stoker {}--help`", error.what(),
                                chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  for (size_t i = 0; i < apps.size(); ++i) {
    if (!apps[i]->parsed()) continue;
    configuration.apply(usages, usages[i], given_options(*apps[i], usages[i]));
    try {
      return commands[i]->run();
    } catch (const UserError& error) {
      throw UserError(configuration.with_place(error.what()));
    }
  }
  fmt::print(stderr, "{}", program.help());
  return ExitCode::BadInput;
}

ExitCode report(ExitCode code, const std::string& message) {
  std::fputs(("error: " + printable(message) + "\n").c_str(), stderr);
  return code;
}

}  // namespace

ExitCode run_command_line(const Subcommands& commands, int argc, const char* const* argv) {
  try {
    const ExitCode code = parse_and_run(commands, argc, argv);
    if (std::fflush(stdout) != 0) throw EnvironmentError("cannot write to standard output");
    return code;
  } catch (const UserError& error) {
    return report(ExitCode::BadInput, error.what());
  } catch (const EnvironmentError& error) {
    return report(ExitCode::CouldNotTell, error.what());
  } catch (const std::system_error& error) {
    return report(ExitCode::CouldNotTell, error.what());
  } catch (const std::bad_alloc&) {
    return report(ExitCode::CouldNotTell, "out of memory; try smaller dims with --set");
  } catch (const std::exception& error) {
    return report(ExitCode::CouldNotTell, fmt::format("{} (this is a bug in stoker)", error.what()));
  }
}

}  // namespace stoker
