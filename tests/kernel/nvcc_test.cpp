// Builds tuned files with nvcc into one library, and calls their host code with a fake runtime under it.

#include <dlfcn.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>

#include "base/process.h"
#include "base/text.h"
#include "kernel/export.h"
#include "kernel/fixtures.h"
#include "lower/lower.h"
#include "spec/trace.h"

namespace stoker {
namespace {

// Of cudaError_t.
constexpr int kInvalidValue = 1;
constexpr int kNoKernelImage = 209;
constexpr int kMisalignedAddress = 716;
constexpr int kTooLargeToBeResident = 720;

// From the first line of a case: "// spec: PATH DIM=N ...".
Graph graph_of_case(const Path& path, const std::string& text) {
  const std::vector<std::string> words = split(split(text, '\n')[0], ' ');
  SpecRequest request{.path = path.parent_path() / words.at(2)};
  for (size_t i = 3; i < words.size(); ++i)
    request.dims[split(words[i], '=')[0]] = std::stoll(split(words[i], '=')[1]);
  return trace_spec(request).graph;
}

class TunedLibrary : public testing::Test {
 protected:
  void SetUp() override {
    if (!find_program("nvcc")) GTEST_SKIP() << "nvcc is not on PATH";
  }

  // The files share two translation units: nvcc takes seconds to read CUDA's headers for each.
  void add(const std::string& name, const KernelFile& file, const Graph& graph) {
    write_file_atomically(folder_.path() / (name + ".cu"),
                          export_tuned_file(file, graph, tuning_named(name)));
    units_.at(added_++ % units_.size()) += fmt::format("#include \"{}.cu\"\n", name);
  }

  void build(std::vector<std::string> arguments) {
    const std::string library = folder_.path() / "tuned.so";
    const std::vector<std::string> options = nvcc_options("sm_90a");
    arguments.insert(arguments.begin(), options.begin(), options.end());
    arguments.insert(arguments.begin(),
                     {"nvcc", "-shared", "-Xcompiler", "-fPIC", "-Xlinker", "--no-undefined", "-o", library});
    for (size_t i = 0; i < std::min(added_, units_.size()); ++i) {
      arguments.push_back(folder_.path() / fmt::format("unit{}.cu", i));
      write_file_atomically(arguments.back(), units_.at(i));
    }
    const Finished nvcc = run_process({arguments}, "", deadline_after(600));
    ASSERT_TRUE(nvcc.exit.ok()) << nvcc.error_output;
    library_ = dlopen(library.c_str(), RTLD_NOW);
    ASSERT_NE(library_, nullptr) << dlerror();
  }

  template <class Function>
  Function* find(const std::string& name) const {
    return reinterpret_cast<Function*>(dlsym(library_, name.c_str()));
  }

 private:
  TemporaryDirectory folder_;
  std::array<std::string, 2> units_;
  size_t added_ = 0;
  void* library_ = nullptr;
};

TEST_F(TunedLibrary, EveryRightCaseExportsAndAllLinkTogether) {
  std::map<std::string, int64_t> workspaces;
  for (const auto& entry : std::filesystem::directory_iterator("tests/data/cases/right")) {
    const std::string text = read_text_file(entry.path());
    const KernelFile file = parse_kernel_file(text, entry.path());
    const Graph graph = graph_of_case(entry.path(), text);
    add(entry.path().stem(), file, graph);
    workspaces[entry.path().stem()] =
        resolve_plan(file, graph, constants_of(file, graph, 132)).workspace_bytes;
  }
  ASSERT_GE(workspaces.size(), 19);
  ASSERT_NO_FATAL_FAILURE(build({}));
  for (const auto& [name, bytes] : workspaces) {
    ASSERT_NE(find<void()>(name + "_launch"), nullptr) << name;
    EXPECT_EQ(find<size_t()>(name + "_workspace_bytes")(), bytes) << name;
  }
}

// NVRTC takes some code that nvcc does not. Between them, these ops use nearly all of the lowerings' library.
TEST_F(TunedLibrary, LoweringsBuild) {
  for (const std::string op :
       {"map_of_bytes", "transposed", "row_in_cluster", "winners", "long_columns", "row_scan",
        "scattered_maxima", "ranks", "product_with_epilogue", "transposed_products"}) {
    const Graph graph = trace_spec({.path = "tests/lower/families.py", .function = op}).graph;
    add(op, lower(graph, usual_card("sm_90a")).at(op == "row_in_cluster" ? 1 : 0), graph);
  }
  for (const std::string op : {"conv_windows", "fp8_scaled", "integers", "int4_one_token"}) {
    const Graph graph =
        trace_spec({.path = "tests/lower/products.py", .function = op, .dims = {{"K", 256}}}).graph;
    add(op, lower(graph, usual_card("sm_90a"))[0], graph);
  }
  ASSERT_NO_FATAL_FAILURE(build({}));
  EXPECT_NE(find<void()>("ranks_launch"), nullptr);
}

TEST_F(TunedLibrary, TheHostCodeFollowsThePlanAndRefusesWhatItCannotRun) {
  Graph graph = scale_graph();
  graph.inputs[1].name = "stream";
  add("op", parse_kernel_file(read_text_file("tests/kernel/runtime/every_feature.cu"), "k.cu"), graph);
  std::vector<std::string> arguments{"tests/kernel/runtime/fake_runtime.cpp"};
  for (const char* call :
       {"GetDevice", "DeviceGetAttribute", "OccupancyMaxActiveBlocksPerMultiprocessor",
        "GetDriverEntryPointByVersion", "FuncSetAttribute", "MemsetAsync", "LaunchKernelExC"})
    arguments.insert(arguments.end(), {"-Xlinker", fmt::format("--wrap=cuda{}", call)});
  ASSERT_NO_FATAL_FAILURE(build(arguments));

  const auto launch = find<int(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t)>("op_launch");
  const auto use_device = find<void(int, int)>("fake_reset");
  const auto calls = find<const char*()>("fake_calls");
  EXPECT_EQ(launch(0x1000, 0x2010, 0x3000, 0x4100, 0x55), 0);
  EXPECT_STREQ(calls(),
               "map 0x1010 type 9 rank 2 dims 64,4 stride 128 box 64,2 swizzle 3 promotion 2\n"
               "zero 0x4100 4 on 0x55\n"
               "launch 132x1x1 64x1x1 shared 0 0x4100 on 0x55\n"
               "allow shared 65536\nallow cluster 1\n"
               "launch 32x2x1 8x4x1 shared 65536 cluster 16 overlap 0x8 0x40 0x2010 0x1010 on 0x55\n"
               "launch 2x1x1 32x1x1 shared 0 cooperative 0x3000 on 0x55\n");

  use_device(90, 132);
  EXPECT_EQ(launch(0x1000, 0x2008, 0x3000, 0x4100, 0), kMisalignedAddress);
  EXPECT_EQ(launch(0x1000, 0x2000, 0x3000, 0x4010, 0), kMisalignedAddress);
  EXPECT_EQ(launch(0x1000, 0x2000, 0x3000, 0, 0), kInvalidValue);
  EXPECT_STREQ(calls(), "");
  for (const int capability : {80, 100}) {
    use_device(capability, 132);
    EXPECT_EQ(launch(0x1000, 0x2000, 0x3000, 0x4100, 0), kNoKernelImage);
  }
  use_device(90, 114);
  EXPECT_EQ(launch(0x1000, 0x2000, 0x3000, 0x4100, 0), kTooLargeToBeResident);
  EXPECT_STREQ(calls(), "");
}

}  // namespace
}  // namespace stoker
