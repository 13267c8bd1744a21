#include "cli/emitted_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "cli/subject.h"
#include "compile/compilers.h"
#include "kernel/emit/emit.h"
#include "worker/build_program.h"

namespace stoker {
namespace {

// A module's name must be one that Python can import.
Path path_of(Emitted kind, const Path& tuned_file) {
  std::string stem = tuned_file.stem().string();
  if (kind == Emitted::Header) return tuned_file.parent_path() / (stem + ".h");
  std::ranges::replace_if(
      stem, [](char c) { return !is_identifier_char(c); }, '_');
  return tuned_file.parent_path() / ((is_identifier(stem) ? "" : "_") + stem + "_torch.py");
}

// The cubin comes by the same way as for a check on a GPU, and so is the one that such a check runs.
std::string torch_module(const TunedOp& op, const Spec& spec) {
  DeviceInfo device = usual_card(op.tuning.arch);
  device.sm_count = op.tuning.sm_count;
  device.emulated = false;
  const std::variant<Program, Verdict> built =
      build_program(op.file, op.graph, device, *make_compiler_pool());
  if (const auto* refusal = std::get_if<Verdict>(&built)) throw UserError(refusal->detail);
  const auto& program = std::get<Program>(built);
  return write_torch_module(op, {program.launches, program.binary.image, program.binary.symbols},
                            spec.model_json);
}

}  // namespace

Option emit_option(EmittedKinds& kinds) {
  const auto take = [&kinds](const std::string& value) {
    if (value != "torch" && value != "header")
      throw UserError(fmt::format("expected torch or header, not '{}'", value));
    kinds.insert(value == "torch" ? Emitted::Torch : Emitted::Header);
  };
  return suggesting(
      {"torch", "header"},
      {"--emit", "KIND", "Beside the tuned file, write a PyTorch module (torch) or a C header (header)",
       Arity::Many, take});
}

void require_room_to_emit(const EmittedKinds& kinds, const Path& tuned_file) {
  for (const Emitted kind : kinds) {
    const Path path = path_of(kind, tuned_file);
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) continue;
    const std::string text = try_read_file(path).value_or("");
    if (path == tuned_file || text.find(kEmittedMark) >= text.find('\n'))
      throw UserError(fmt::format("--emit: {} is there, and stoker did not write it; move it, or rename {}",
                                  path.string(), tuned_file.string()));
  }
}

void emit_beside(const Path& tuned_file, const std::string& spec, const EmittedKinds& kinds) {
  if (kinds.empty()) return;
  require_room_to_emit(kinds, tuned_file);
  const Subject subject = load_subject(tuned_file.string(), spec, {});
  if (!subject.file.tuning)
    throw UserError(fmt::format(
        "--emit: {0} is not a tuned file; `stoker optimize SPEC --from {0}` makes one", tuned_file.string()));
  if (subject.outdated) throw UserError(subject.outdated->detail);
  const TunedOp op{subject.file, *subject.file.tuning, subject.spec.graph};
  for (const Emitted kind : kinds) {
    const Path path = path_of(kind, tuned_file);
    write_file_atomically(path, kind == Emitted::Header ? write_header(op) : torch_module(op, subject.spec));
    std::fputs(printable(fmt::format("wrote {}\n", path.string())).c_str(), stderr);
  }
}

}  // namespace stoker
