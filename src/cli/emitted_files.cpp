#include "cli/emitted_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "cli/dynamic/dynamic_subject.h"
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
Binary cubin_of(const TunedOp& op, Compiler& compiler) {
  DeviceInfo device = usual_card(op.tuning.arch);
  device.sm_count = op.tuning.sm_count;
  device.emulated = false;
  std::variant<Program, Verdict> built = build_program(op.file, op.graph, device, compiler);
  if (const auto* refusal = std::get_if<Verdict>(&built)) throw UserError(refusal->detail);
  return std::get<Program>(std::move(built)).binary;
}

std::string text_of(Emitted kind, const Subject& subject) {
  if (!subject.file.tuning)
    throw UserError(fmt::format(
        "--emit: {0} is not a tuned file; `stoker optimize SPEC --from {0}` makes one", subject.file.origin));
  if (subject.outdated) throw UserError(subject.outdated->detail);
  const TunedOp op{subject.file, *subject.file.tuning, subject.spec.graph};
  if (kind == Emitted::Header) return write_header(op);
  const Binary cubin = cubin_of(op, *make_compiler_pool());
  return write_torch_module(op, {cubin.image, cubin.symbols}, subject.spec.model_json);
}

std::string text_of(Emitted kind, const DynamicSubject& subject) {
  if (subject.outdated) throw UserError(subject.outdated->detail);
  const DynamicFile& file = subject.file;
  std::vector<Graph> graphs;
  std::vector<Tuning> tunings;
  for (size_t i = 0; i < file.variants.size(); ++i) {
    graphs.push_back(subject.home_of(i)->graph);
    tunings.push_back(file.tuning_of(i));
  }
  const auto op = [&](size_t i) {
    return TunedOp{file.variants[i].file, tunings[i], graphs[i], file.ranges};
  };
  const size_t general = most_general(file.ranges, graphs);
  if (kind == Emitted::Header) return write_header(op(general));

  const std::unique_ptr<Compiler> compiler = make_compiler_pool();
  std::vector<Binary> cubins(graphs.size());
  for_each_at_once(cubins.size(), [&](size_t i) { cubins[i] = cubin_of(op(i), *compiler); });
  std::vector<Executable> executables;
  executables.reserve(cubins.size());
  for (const Binary& cubin : cubins) executables.push_back({cubin.image, cubin.symbols});
  return write_torch_module(file, graphs, executables, subject.home_of(general)->model_json);
}

template <class AnySubject>
void emit_all(const AnySubject& subject, const Path& tuned_file, const EmittedKinds& kinds) {
  for (const Emitted kind : kinds) {
    const Path path = path_of(kind, tuned_file);
    write_file_atomically(path, text_of(kind, subject));
    std::fputs(printable(fmt::format("wrote {}\n", path.string())).c_str(), stderr);
  }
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
  if (const std::optional<DynamicSubject> dynamic = load_dynamic_subject(tuned_file.string(), spec, {}, {}))
    return emit_all(*dynamic, tuned_file, kinds);
  emit_all(load_subject(tuned_file.string(), spec, {}), tuned_file, kinds);
}

ExitCode emit_beside_each(const std::vector<Path>& tuned_files, const std::string& spec,
                          const EmittedKinds& kinds) {
  ExitCode code = ExitCode::Done;
  for (const Path& tuned_file : tuned_files) {
    try {
      emit_beside(tuned_file, spec, kinds);
    } catch (const std::runtime_error& error) {
      fmt::print(stderr, "error: {}\n", printable(error.what()));
      if (code != ExitCode::BadInput)
        code =
            dynamic_cast<const UserError*>(&error) != nullptr ? ExitCode::BadInput : ExitCode::CouldNotTell;
    }
  }
  return code;
}

}  // namespace stoker
