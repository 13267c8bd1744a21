#pragma once

// The benchmark's two text files.

#include <string>
#include <vector>

#include "kernel/kernel_file.h"
#include "spec/trace.h"

namespace stoker::mutation {

// A right kernel.
struct Subject {
  std::string name;
  KernelFile file;
  SpecRequest spec;
};

// A line is `NAME KERNEL SPEC DIM=N...`, with paths from the file's folder. Throws UserError.
std::vector<Subject> read_subjects(const Path& path);

// Each harmless mutant's "SUBJECT:NAME". In the file they are indented under their reason.
std::vector<std::string> read_harmless(const Path& path);

}  // namespace stoker::mutation
