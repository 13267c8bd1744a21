#include "kernel/export.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "kernel/fixtures.h"

namespace stoker {
namespace {

constexpr const char* kCode = R"(#include <mma.h>
#include <array>
#define ONE 1
extern "C" __global__ void k(const bf16* x, const float* w, bf16* out) { std::array<int, ONE> a; }
)";

std::string tuned_text(const Graph& graph = scale_graph(), const Tuning& tuning = tuning_named("scale")) {
  return export_tuned_file(
      kernel_file(kCode, kPlainStep, R"("knobs": {"B": {"value": 1, "choices": [1, 2]}})"), graph, tuning);
}

bool holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

std::string staleness(const std::string& text, const Graph& graph = scale_graph()) {
  return find_stale_host_code(text, parse_kernel_file(text, "k.cu"), graph).value_or("fresh");
}

TEST(Export, OpensWithTheBuildCommandAndEndsWithTheLauncher) {
  const std::string text = tuned_text();
  EXPECT_EQ(split(text, '\n')[1],
            "// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c scale.cu");
  EXPECT_TRUE(holds(text, "extern \"C\" size_t scale_workspace_bytes() { return 0; }"));
  EXPECT_TRUE(holds(
      text,
      "extern \"C\" cudaError_t scale_launch(const __nv_bfloat16* x, const float* w, __nv_bfloat16* out,"));
  EXPECT_LT(text.find("#include <mma.h>"), text.find("namespace scale_device {"));
  EXPECT_TRUE(holds(text, "\n__global__ void k("));
}

TEST(Export, ReadsBackAndExportsToTheSameText) {
  Tuning tuning = tuning_named("scale");
  tuning.spec = "../spécs */ /* x/a.py:f";
  tuning.set = {{"M", 8}};
  tuning.time_us = 12.25;
  Graph graph = scale_graph();
  graph.inputs[1].dtype = DType::F8E4M3;
  const std::string text = tuned_text(graph, tuning);
  const KernelFile file = parse_kernel_file(text, "k.cu");
  const Tuning read = file.tuning.value_or(Tuning());
  EXPECT_EQ(read.spec, tuning.spec);
  EXPECT_EQ(read.set, tuning.set);
  EXPECT_EQ(read.dims, graph.dim_values());
  EXPECT_EQ(read.time_us, 12.25);
  EXPECT_EQ(export_tuned_file(file, graph, read), text);
}

TEST(Export, TheSpecsWordsStayText) {
  Graph graph = scale_graph();
  graph.summary = "Scales.\n#error no \x1b[2J \\";
  EXPECT_EQ(split(tuned_text(graph), '\n')[0], "// scale: Scales. #error no ?[2J \\.");
}

TEST(Export, RefusesANameOrAPlanThatDoesNotFit) {
  EXPECT_EQ(message_of([] { tuned_text(scale_graph(), tuning_named("a-b")); }),
            "'a-b' cannot start a C function's name; give one of ASCII letters, digits and underscores with "
            "--name");
  const KernelFile file = kernel_file("", kPlainStep, R"("requires": ["M > 8"])");
  EXPECT_EQ(message_of([&] { export_tuned_file(file, scale_graph(), tuning_named("a")); }),
            "k.cu:3: the kernel requires M > 8, which is false for M = 8");
}

TEST(Export, NamesTheSpecRelativeToTheTunedFile) {
  EXPECT_EQ(spec_reference("ops/a.py", "", "ops/a.cu"), "a.py");
  EXPECT_EQ(spec_reference("./ops/a.py", "f", std::filesystem::current_path() / "new/deep/a.cu"),
            "../../ops/a.py:f");
}

TEST(Export, ATunedFileNeedsItsMarkers) {
  const std::string text = replace_all(tuned_text(), "// stoker: device code ends", "");
  EXPECT_TRUE(message_of([&] {
                parse_kernel_file(text, "k.cu");
              }).starts_with("k.cu:1: the plan says \"tuned\", so"));
}

TEST(StaleHostCode, CommentsSpacingAndDeviceCodeMayChange) {
  const std::string text = tuned_text();
  EXPECT_EQ(staleness(text), "fresh");
  EXPECT_EQ(staleness(replace_all(text, "\n", "\r\n")), "fresh");
  EXPECT_EQ(staleness(replace_all(text, "if (!error)", "if(!error) /* fine */\n")), "fresh");
  EXPECT_EQ(staleness(replace_all(text, "ONE> a;", "ONE> b;")), "fresh");
}

TEST(StaleHostCode, AnUnusedNewConstantInTheSpecChangesNothing) {
  Graph graph = scale_graph();
  graph.dims.push_back({"VERSION", 2});
  EXPECT_EQ(staleness(tuned_text(), graph), "fresh");
  EXPECT_NE(staleness(replace_all(tuned_text(), "int, ONE", "int, VERSION"), graph), "fresh");
}

TEST(StaleHostCode, AnyOtherChangeIsFoundWithItsLine) {
  const std::string text = tuned_text();
  EXPECT_EQ(staleness(replace_all(text, "\"value\": 1", "\"value\": 2")),
            "k.cu:" + std::to_string(line_at(text, text.find("int B = 1"))) +
                ": the generated code no longer matches the plan and the spec, which give `inline constexpr "
                "int B = 2;`");
  for (const std::string& changed :
       {replace_all(text, "\"block\": [32]", "\"block\": [64]"),
        replace_all(text, "stream, x, w", "stream, w, x"),
        replace_all(text, "#include <cfloat>", "#define k j\n#include <cfloat>"), text + "int extra;\n",
        replace_all(text, "#define ONE", "#include <cuda_fp8.h>\n#define ONE"),
        text.substr(0, text.size() - 2)})
    EXPECT_NE(staleness(changed), "fresh") << changed;

  Graph retyped = scale_graph();
  retyped.inputs[0].dtype = DType::F16;
  EXPECT_NE(staleness(text, retyped), "fresh");
}

}  // namespace
}  // namespace stoker
