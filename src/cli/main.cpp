#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace stoker;
  Subcommands commands;
  commands.push_back(make_compile_worker_command());
  return static_cast<int>(run_command_line(commands, argc, argv));
}
