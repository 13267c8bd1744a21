#include "worker/nvcc_build.h"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "kernel/export.h"
#include "kernel/fixtures.h"

namespace stoker {
namespace {

using testing::HasSubstr;

class NvccBuild : public testing::Test {
 protected:
  void SetUp() override {
    if (!find_nvcc()) GTEST_SKIP() << "there is no nvcc";
  }

  std::variant<Program, Fault> build(const std::string& body, int64_t workspace_bytes) const {
    const KernelFile file =
        kernel_file("__global__ void k(const bf16* x, const float* w, bf16* out) { " + body + " }\n");
    write_file_atomically(path_, export_tuned_file(file, scale_graph(), tuning_named("scale")));
    return build_with_nvcc({path_, "scale", "sm_90a", workspace_bytes}, scale_graph());
  }

  TemporaryDirectory folder_;
  Path path_ = folder_.path() / "it's \"tuned\" $HOME.cu";
};

TEST_F(NvccBuild, LoadsAndHoldsTheHostCodeToThePlansWorkspace) {
  const Program program = std::get<Program>(build("out[0] = x[0];", 256));
  ASSERT_EQ(program.launches.steps.size(), 1);
  std::vector<std::string> names;
  for (const auto& argument : std::get<KernelStep<int64_t>>(program.launches.steps[0]).args)
    names.push_back(std::get<PointerArgument>(argument).name);
  EXPECT_THAT(names, testing::ElementsAre("x", "w", "out", "workspace"));

  const Path path = folder_.path() / "built.so";
  write_file_atomically(path, program.binary.image);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  EXPECT_NE(dlsym(library, "stoker_entry_launch"), nullptr);
  const auto prepare = reinterpret_cast<const char* (*)()>(dlsym(library, "stoker_entry_prepare"));
  ASSERT_NE(prepare, nullptr);
  EXPECT_STREQ(prepare(), "the host code asks for another size of workspace than the plan");
}

TEST_F(NvccBuild, AnErrorNamesTheUsersFile) {
  const Fault fault = std::get<Fault>(build("out[0] = missing;", 0));
  EXPECT_EQ(fault.reason, Reason::CompileError);
  EXPECT_THAT(fault.detail, HasSubstr(path_.string() + "("));
  EXPECT_THAT(fault.detail, HasSubstr("\"missing\" is undefined"));
}

}  // namespace
}  // namespace stoker
