#include "spec/trace.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "spec/listing.h"
#include "spec/numpy_answers.h"

namespace stoker {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::StartsWith;
using testing::ThrowsMessage;

constexpr std::string_view kRowSums = R"("""Twice each row's sum."""
M, N = 2, 3
def first(x: "f32[M]") -> "f32[M]":
    return x
def row_sums(x: "bf16[M, N] in -1..1", unused: "i32") -> "f32[M]":
    total = x.sum(1)
    return total * 2
)";

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name), old_(environment_variable(name)) {
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> old_;
};

class Trace : public testing::Test {
 protected:
  Path write(std::string_view text, const std::string& name = "spec.py") {
    Path path = folder_.path() / name;
    write_file_atomically(path, text);
    return path;
  }

  auto tracing(std::string_view text) {
    return [path = write(text)] { trace_spec({path}); };
  }

  TemporaryDirectory folder_;
};

TEST_F(Trace, GivesTheGraphAndItsWarnings) {
  const Path path = write(kRowSums);
  const Spec spec = trace_spec({.path = path, .dims = {{"N", 1000}}});
  EXPECT_EQ(spec.source, kRowSums);
  EXPECT_THAT(spec.warnings,
              ElementsAre(path.string() + ":5: the result does not depend on the input unused"));
  EXPECT_EQ(list_interface(spec.graph),
            "row_sums: Twice each row's sum.\n\n"
            "dims        M = 2, N = 1000\n"
            "input       x       bf16[M, N] in -1..1  [2, 1000], 4.0 kB\n"
            "input       unused  i32[]                [], 4 B\n"
            "output      out     f32[M]               [2], 8 B\n");
  EXPECT_EQ(list_nodes(spec.graph),
            "%1   reduce.sum(x, axis 1)  real[M]  line 6: total\n"
            "%3   mul(%1, 2)             real[M]  line 7\n"
            "out  %3\n");
}

TEST_F(Trace, TakesTheFunctionAfterAColon) {
  const Path path = write(kRowSums, "a:b/spec.py");
  EXPECT_EQ(parse_spec_argument(path).path, path);
  EXPECT_EQ(trace_spec(parse_spec_argument(path.string() + ":first")).graph.name, "first");
}

TEST_F(Trace, IgnoresHowTheFileWasSaved) {
  const std::string windows =
      "\xEF\xBB\xBF" + replace_all(replace_all(std::string(kRowSums), "\n", "\r\n"), "    ", "\t");
  EXPECT_EQ(trace_spec({write(windows, "-my spécs/numpy \xE9.py")}).graph_json,
            trace_spec({write(kRowSums)}).graph_json);
}

TEST_F(Trace, IsNotDisturbedByWhatTheSpecPrints) {
  const std::string noisy =
      std::string(kRowSums) + "import os, sys\nsys.stdout.write('{')\nos.write(1, b'}')\n";
  EXPECT_EQ(trace_spec({write(noisy)}).graph.name, "row_sums");
}

TEST_F(Trace, LeavesOutTheMiddleOfALongGraph) {
  const Spec spec =
      trace_spec({write("def op(x: 'f32') -> 'f32':\n  for _ in range(500): x = x / 2\n  return x\n")});
  EXPECT_THAT(list_nodes(spec.graph), AllOf(HasSubstr("100 more"), HasSubstr("div(%500, 2)")));
}

TEST_F(Trace, BlamesTheSpec) {
  const std::string place = (folder_.path() / "spec.py").string();
  EXPECT_THAT(tracing("\ndef op(:\n"), ThrowsMessage<UserError>(StartsWith(place + ":2: syntax error")));
  EXPECT_THAT(tracing(std::string(kRowSums) + "import os\nos._exit(0)\n"),
              ThrowsMessage<UserError>(HasSubstr("Python ended while it ran the spec")));
  EXPECT_THAT([] { trace_spec({"missing.py"}); }, ThrowsMessage<UserError>(HasSubstr("missing.py")));
}

TEST_F(Trace, EndsASpecThatNeverEnds) {
  const ScopedVariable seconds("STOKER_TRACE_SECONDS", "1");
  EXPECT_THAT(
      tracing(std::string(kRowSums) + "import time\nwhile True:\n  try: time.sleep(9)\n  except: pass\n"),
      ThrowsMessage<UserError>(HasSubstr("spec.py:10: the spec has not ended after 1 s")));
}

TEST_F(Trace, BlamesAPythonThatDoesNotWork) {
  for (const char* program : {"no-such-python", "false"}) {
    const ScopedVariable python("STOKER_PYTHON", program);
    EXPECT_THAT(tracing(kRowSums),
                ThrowsMessage<EnvironmentError>(AllOf(HasSubstr(program), HasSubstr("STOKER_PYTHON"))));
  }
  write("raise ImportError", "broken/numpy.py");
  const ScopedVariable search_path("PYTHONPATH", folder_.path() / "broken");
  EXPECT_THAT(tracing(kRowSums), ThrowsMessage<EnvironmentError>(HasSubstr("it has no NumPy")));
}

TEST_F(Trace, NeedsNoCache) {
  const ScopedVariable cache("STOKER_CACHE", write("", "a file"));
  EXPECT_EQ(trace_spec({write(kRowSums)}).graph.name, "row_sums");
}

TEST_F(Trace, GivesNumpysAnswers) {
  const Path path = write(
      "import numpy as np\nN = 9\n"
      "def op(x: 'f32[N]', i: 'u8[1]') -> ('f32[N]', 'u8[1]'): return np.log(x), i + 200\n");
  const Spec spec = trace_spec({.path = path, .dims = {{"N", 4}}});
  EXPECT_THAT(numpy_answers(spec, {{1, 0, -1, INFINITY}, {100}}),
              ElementsAre(ElementsAre(0, -INFINITY, IsNan(), INFINITY), ElementsAre(44)));
}

}  // namespace
}  // namespace stoker
