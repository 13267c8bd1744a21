#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/embedded.h"
#include "base/runtime.h"
#include "cli/commands.h"

namespace stoker {

EmbeddedFiles setup_files();

namespace {

// The work is done by the scripts that serve a checkout, with the user's runtime folder as their root.
class SetupCommand : public Subcommand {
 public:
  Usage usage() override {
    return {.name = "setup",
            .summary = "Install NumPy and NVRTC for this user with pip, where the system lacks them",
            .examples = {"stoker setup && stoker doctor"}};
  }

  ExitCode run() override {
    const Path folder = user_runtime_folder();
    if (folder.empty())
      throw EnvironmentError("there is no folder to install into; set HOME or XDG_DATA_HOME");
    const Path scripts = folder / "scripts";
    for (const EmbeddedFile& file : setup_files()) write_file_atomically(scripts / file.name, file.text);
    execlp("bash", "bash", (scripts / "setup-runtime.sh").c_str(), nullptr);
    throw EnvironmentError(fmt::format("cannot start bash: {}", std::strerror(errno)));
  }
};

}  // namespace

std::unique_ptr<Subcommand> make_setup_command() { return std::make_unique<SetupCommand>(); }

}  // namespace stoker
