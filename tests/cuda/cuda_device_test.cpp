#include "device/cuda/cuda_device.h"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "base/files.h"
#include "device/cuda/neighbours.h"
#include "fake/driver.h"

namespace stoker {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Kernel = KernelStep<int64_t>;
using Integer = IntegerArgument<int64_t>;

class Discovery : public testing::Test {
 protected:
  void SetUp() override { fake::reset(); }
};

TEST_F(Discovery, AnH100HasItsMeasuredCeilings) {
  const CudaSystem system = find_cuda_devices();
  ASSERT_EQ(system.devices.size(), 1);
  const DeviceInfo& info = system.devices[0];
  const DeviceInfo usual = usual_card("sm_90a");
  EXPECT_EQ(info.arch, "sm_90a");
  EXPECT_FALSE(info.emulated);
  EXPECT_EQ(info.sm_count, usual.sm_count);
  EXPECT_EQ(info.shared_bytes_per_block, usual.shared_bytes_per_block);
  EXPECT_EQ(info.bytes_per_second, usual.bytes_per_second);
  EXPECT_EQ(info.matrix_operations_per_second, usual.matrix_operations_per_second);
  EXPECT_NEAR(info.f32_operations_per_second, 67e12, 0.2e12);
}

TEST_F(Discovery, OtherCardsHaveCeilingsFromTheirClocks) {
  fake::state().cards = {{"Some Ampere", 80}};
  const DeviceInfo info = find_cuda_devices().devices.at(0);
  EXPECT_EQ(info.arch, "sm_80");
  EXPECT_NEAR(info.bytes_per_second, 3.352e12, 1e9);
  EXPECT_NEAR(info.matrix_operations_per_second, 132 * 1.98e9 * 2048, 1e9);
}

TEST_F(Discovery, SaysWhyThereIsNoGpu) {
  EXPECT_THAT([] { make_cuda_device(1, ""); }, ThrowsMessage<NoGpuError>(HasSubstr("no GPU cuda:1")));
  fake::state().version = 11080;
  EXPECT_THAT(find_cuda_devices, ThrowsMessage<NoGpuError>(HasSubstr("too old: it serves CUDA 11.8")));
  fake::state().init_result = CUDA_ERROR_NO_DEVICE;
  EXPECT_THAT(find_cuda_devices, ThrowsMessage<NoGpuError>(HasSubstr("CUDA_ERROR_NO_DEVICE")));
}

TEST_F(Discovery, TakesTheFirstGpuThatRunsTheArchitecture) {
  fake::state().cards = {{"Ada", 89}, {"Hopper", 90}};
  EXPECT_EQ(make_cuda_device(std::nullopt, "")->info().name, "Ada");
  EXPECT_EQ(make_cuda_device(std::nullopt, "sm_80")->info().arch, "sm_80");
  EXPECT_EQ(make_cuda_device(std::nullopt, "sm_90a")->info().name, "Hopper");
  EXPECT_THAT([] { make_cuda_device(1, "sm_80"); },
              ThrowsMessage<NoGpuError>(HasSubstr("Hopper (sm_90a) cannot run code for sm_80")));
}

TEST_F(Discovery, NamesEachCardAndCountsTheOtherProgramsOnIt) {
  fake::state().cards = {{"Ada", 89}, {"Hopper", 90}};
  EXPECT_EQ(cuda_device_uuid(0, ""), "GPU-00112233-4455-6677-8899-aabbccddeeff");
  EXPECT_EQ(cuda_device_uuid(std::nullopt, "sm_90a"), cuda_device_uuid(1, ""));

  ASSERT_NE(dlopen(FAKE_NVML, RTLD_NOW), nullptr);  // so that it is found by its name
  EXPECT_EQ(count_other_programs(cuda_device_uuid(0, "")), 0);
  EXPECT_EQ(count_other_programs(cuda_device_uuid(1, "")), 2);
  EXPECT_EQ(count_other_programs("GPU-unknown"), 0);
}

Kernel kernel(const std::string& name, std::vector<Argument<int64_t>> args = {}) {
  return {.kernel = name, .grid = {1, 1, 1}, .block = {32, 1, 1}, .shared = 0, .args = std::move(args)};
}

Kernel copy_kernel() { return kernel("copy", {PointerArgument{"x"}, PointerArgument{"out"}, Integer{4, 4}}); }

class Gpu : public testing::Test {
 protected:
  static constexpr int64_t kBytes = 8;

  void SetUp() override {
    fake::reset();
    device = make_cuda_device(0, "");
    Binary binary{.image = "code"};
    for (const char* name : {"copy", "mapped", "idle", "crash", "misalign", "lose_memory", "spin"})
      binary.symbols[name] = name;
    load(binary);
    for (const char* name : {"x", "out"}) bind(name);
    device->write(bindings["x"].region, "abcdefgh");
    device->fill(bindings["out"].region, '.');
    fake::state().timeline.clear();
  }

  void TearDown() override {
    const bool usable = device->usable();
    module.reset();
    memory.clear();
    device.reset();
    EXPECT_THAT(fake::state().misuses, IsEmpty());
    EXPECT_TRUE(!usable || fake::state().open_handles == 0);
  }

  void load(const Binary& binary) { module = std::get<std::unique_ptr<Module>>(device->load(binary)); }

  void bind(const std::string& name) {
    memory[name] = device->allocate(kBytes);
    bindings[name] = {memory[name]->region()};
  }

  std::optional<Fault> run(std::vector<Step<int64_t>> steps) {
    return device->run({*module, {.steps = std::move(steps)}, bindings, 0.01});
  }

  std::variant<double, Fault> time(const Kernel& step) {
    return device->time({*module, {.steps = {step}}, bindings, 0.01});
  }

  void expect_fault(const Step<int64_t>& step, Reason reason, const std::string& words) {
    const Fault fault = run({step}).value_or(Fault{Reason::Unsupported, "it ran"});
    EXPECT_EQ(fault.reason, reason);
    EXPECT_THAT(fault.detail, HasSubstr(words));
  }

  std::string out() {
    std::string bytes(kBytes, '\0');
    device->read(bindings["out"].region, bytes.data());
    return bytes;
  }

  std::unique_ptr<Device> device;
  std::unique_ptr<Module> module;
  std::map<std::string, std::unique_ptr<Allocation>> memory;
  Bindings bindings;
};

TEST_F(Gpu, MovesMemory) {
  device->copy({bindings["x"].region.address + 2, 3}, bindings["out"].region.address + 1);
  EXPECT_EQ(out(), ".cde....");
  EXPECT_NE(device->allocate(0), nullptr);
  EXPECT_EQ(device->allocate(device->free_bytes() + 1), nullptr);
}

TEST_F(Gpu, RunsStepsInOrder) {
  EXPECT_FALSE(run({copy_kernel(), ZeroStep<int64_t>{"out", 1}}));
  EXPECT_EQ(out(), std::string("\0bcd....", kBytes));
}

TEST_F(Gpu, OptsInToLargeClustersAndSharedMemory) {
  Kernel large = kernel("idle");
  large.grid = {32, 2, 3};
  large.cluster = {8, 2, 1};
  large.shared = fake::kSharedBytesPerBlock - fake::kStaticSharedBytes;
  large.cooperative = true;
  Kernel small = kernel("idle");
  small.shared = 50'000;
  ASSERT_FALSE(run({large, small}));
  const fake::KernelRun& seen = fake::state().kernels.at(0);
  EXPECT_THAT(seen.grid, ElementsAre(32, 2, 3));
  EXPECT_THAT(seen.cluster, ElementsAre(8, 2, 1));
  EXPECT_EQ(seen.shared_bytes, large.shared);
  EXPECT_TRUE(seen.cooperative);
}

TEST_F(Gpu, OverlapsOnlyWithAKernel) {
  Kernel early = kernel("idle");
  early.overlap = true;
  ASSERT_FALSE(run({early, early, ZeroStep<int64_t>{"out", 1}, early}));
  std::vector<bool> overlaps;
  for (const fake::KernelRun& seen : fake::state().kernels) overlaps.push_back(seen.overlap);
  EXPECT_THAT(overlaps, ElementsAre(false, true, false));
}

TEST_F(Gpu, EncodesTensorMaps) {
  TensorMap<int64_t> map{"x", DType::BF16, 16, {64, 9}, {128}, {32, 8}, 64, 256};
  ASSERT_FALSE(run({kernel("mapped", {map, Integer{8, -1}})}));
  const fake::TensorMap seen = fake::state().tensor_maps.at(0);
  EXPECT_EQ(seen.type, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
  EXPECT_EQ(seen.address, bindings["x"].region.address + 16);
  EXPECT_THAT(seen.dims, ElementsAre(64, 9));
  EXPECT_THAT(seen.strides, ElementsAre(128));
  EXPECT_THAT(seen.box, ElementsAre(32, 8));
  EXPECT_EQ(seen.swizzle, CU_TENSOR_MAP_SWIZZLE_64B);
  EXPECT_EQ(seen.promotion, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  EXPECT_EQ(fake::state().kernels.at(0).parameters.at(1), std::string(8, '\xff'));

  map.offset = 2;
  expect_fault(kernel("mapped", {map, Integer{8, 0}}), Reason::LaunchError,
               "tensor map of x with dims [64, 9]");
}

TEST_F(Gpu, RefusesLaunchesThatCannotRunAndGoesOn) {
  const auto refuses = [&](const auto& change, const std::string& words) {
    Kernel step = copy_kernel();
    change(step);
    expect_fault(step, Reason::LaunchError, words);
  };
  refuses([](Kernel& k) { k.kernel = "absent"; }, "no kernel of that name");
  refuses([](Kernel& k) { k.args.pop_back(); }, "takes 3 arguments, and the plan gives 2");
  refuses([](Kernel& k) { k.args[2] = Integer{8, 4}; }, "argument 3 has 4 bytes, and the plan gives 8");
  refuses([](Kernel& k) { k.block = {32, 32, 1}; }, "1024 threads");
  refuses([](Kernel& k) { k.shared = fake::kSharedBytesPerBlock; }, "233472 bytes of shared memory");
  refuses([](Kernel& k) { k.grid[0] = (int64_t{1} << 32) + 1; }, "2^31 or more");
  refuses([](Kernel& k) { k.grid[0] = 0; }, "grid [0, 1, 1]");
  refuses([](Kernel& k) { k.cluster = {32, 1, 1}; }, "copy with grid");
  refuses(
      [](Kernel& k) {
        k.cooperative = true;
        k.grid[0] = fake::kSmCount * fake::kBlocksPerSm + 1;
      },
      "265 blocks, and the GPU holds 264");
  expect_fault(ZeroStep<int64_t>{"out", kBytes + 1}, Reason::OutOfBounds, "clears 9 bytes of out");
  EXPECT_TRUE(std::holds_alternative<Fault>(device->load({.image = ""})));

  EXPECT_THAT(fake::state().timeline, IsEmpty());
  EXPECT_FALSE(run({copy_kernel()}));
  EXPECT_EQ(out(), "abcd....");
}

TEST_F(Gpu, ACrashRuinsTheDevice) {
  expect_fault(kernel("crash"), Reason::OutOfBounds, "the driver's words");
  EXPECT_FALSE(device->usable());
  EXPECT_THROW(out(), EnvironmentError);
}

TEST_F(Gpu, ACrashWhileTimingIsAFault) {
  EXPECT_EQ(std::get<Fault>(time(kernel("misalign"))).reason, Reason::Misaligned);
  EXPECT_FALSE(device->usable());
}

TEST_F(Gpu, AHangTimesOutAndNothingWaitsBehindIt) {
  expect_fault(kernel("spin"), Reason::Timeout, "after 0.01 s");
  EXPECT_FALSE(device->usable());
  EXPECT_THROW(run({kernel("idle")}), EnvironmentError);
}

TEST_F(Gpu, BrokenHardwareIsNotTheKernelsFault) {
  EXPECT_THROW(run({kernel("lose_memory")}), EnvironmentError);
}

TEST_F(Gpu, ASampleIsOneReplayBetweenEventsAfterAFlush) {
  EXPECT_EQ(std::get<double>(time(copy_kernel())), 1e3 * fake::kElapsedMilliseconds);
  const std::vector<std::string>& timeline = fake::state().timeline;
  ASSERT_GE(timeline.size(), 4);
  EXPECT_THAT(std::vector(timeline.end() - 4, timeline.end()),
              ElementsAre("flush_cache", "event", "copy", "event"));
  EXPECT_EQ(std::ranges::count(timeline, "copy"), 1);
}

TEST_F(Gpu, AGraphServesUntilItsMemoryChanges) {
  ASSERT_FALSE(run({copy_kernel()}));
  ASSERT_FALSE(run({copy_kernel()}));
  EXPECT_EQ(fake::state().graphs_made, 1);

  bindings["x"].region.address += 4;
  ASSERT_FALSE(run({copy_kernel()}));
  EXPECT_EQ(out(), "efgh....");

  device->allocate(kBytes).reset();
  ASSERT_FALSE(run({copy_kernel()}));
  EXPECT_EQ(fake::state().graphs_made, 3);
}

TEST_F(Gpu, CallsAHostLibrary) {
  load({.kind = CodeKind::HostLibrary, .image = try_read_file(FAKE_HOST_LIBRARY).value_or("")});
  const Kernel step = kernel("op_launch", {PointerArgument{"out"}});
  ASSERT_FALSE(run({step}));
  EXPECT_EQ(out(), "\7\7\7\7....");

  bindings["out"].region.address += 1;
  expect_fault(step, Reason::LaunchError, "op_launch: misaligned address");
}

}  // namespace
}  // namespace stoker
