// The reference gives one answer however it is computed.

#include <gtest/gtest.h>

#include "compile/compilers.h"
#include "device/emulator/emulator.h"
#include "played_device.h"
#include "support/judge.h"
#include "traced_suite.h"
#include "verify/checker.h"
#include "worker/build_program.h"

namespace stoker {
namespace {

using rules::Cell;

struct Computed {
  std::vector<std::string> inputs;
  std::vector<std::vector<Cell>> outputs;
  int64_t parts = 0;
};

// The machine's addresses must be host pointers.
Computed compute(const Graph& graph, Machine& machine, int64_t scratch_bytes, size_t family = 0) {
  Computed computed;
  const Families families(graph);
  std::vector<std::unique_ptr<Allocation>> memory;
  std::vector<Region> inputs;
  for (size_t k = 0; k < graph.inputs.size(); ++k) {
    const int64_t bytes = graph.inputs[k].bytes();
    const uint64_t address = memory.emplace_back(machine.require(bytes, "an input"))->region().address;
    rules::Generate pass = families.generator({family, 1}, k, 1);
    pass.tensor.address = address;
    machine.run(pass, graph.inputs[k].count(), 0);
    inputs.push_back({address, bytes});
    computed.inputs.emplace_back(PlayedDevice::pointer<char>(address), bytes);
  }
  computed.outputs.resize(graph.outputs.size());
  Reference reference(graph, machine, scratch_bytes);
  computed.parts = reference.parts();
  reference.evaluate(inputs, families[family].traits, [&](size_t k, Window window, const Place& place) {
    for (int64_t i = window.begin; i < window.end; ++i)
      computed.outputs[k].push_back(rules::load(place.source, i - place.first));
  });
  return computed;
}

// Sums are taken in other orders, and a tile counts its terms more roughly than a fold.
void expect_alike(const Graph& graph, const Computed& one, const Computed& other) {
  EXPECT_EQ(one.inputs, other.inputs);
  for (size_t k = 0; k < graph.outputs.size(); ++k) {
    ASSERT_EQ(one.outputs[k].size(), graph.outputs[k].count());
    ASSERT_EQ(other.outputs[k].size(), graph.outputs[k].count());
    for (size_t i = 0; i < one.outputs[k].size(); ++i) {
      const Cell a = one.outputs[k][i];
      const Cell b = other.outputs[k][i];
      if (rules::is_open(a) && rules::is_open(b)) continue;
      const bool same_value =
          rules::bits_of(a.v) == rules::bits_of(b.v) ||
          (is_float(graph.outputs[k].dtype) && std::abs(a.v - b.v) <= 1e-6 * std::sqrt(a.e));
      ASSERT_TRUE(same_value && a.e <= 1.1 * b.e && b.e <= 1.1 * a.e)
          << graph.name << ", output " << k << ", element " << i << ": " << a.v << " (" << a.e << ") and "
          << b.v << " (" << b.e << ")";
    }
  }
}

TEST(Layout, BoxesHoldJustTheWindow) {
  const Numbers shape{3, 1, 4, 5};
  for (int64_t begin = 0; begin < 60; ++begin) {
    for (int64_t end = begin; end <= 60; ++end) {
      int64_t next = begin;
      for (const Box& box : boxes_of(shape, {begin, end})) {
        ASSERT_EQ(offset_of(box.corner, dense_strides(shape)), next);
        const int64_t last = span_of({next, next + 1}, box.extents, dense_strides(shape)).end;
        next += product_of(box.extents);
        ASSERT_EQ(last, next);
      }
      ASSERT_EQ(next, end);
    }
  }
}

TEST(Reference, IsTheSameInParts) {
  std::vector<Spec> specs = traced_suite();
  specs.push_back({.graph = trace_text("def f(t: 'f32[9, 31]', i: 'i32[23] in -9..9') -> 'f32[23, 31]':\n"
                                       "    return np.sort(t[i] * 3)[:, ::-1] + 1")});
  size_t split = 0;
  for (const Spec& spec : specs) {
    const Graph& graph = spec.graph;
    PlayedDevice device;
    const std::unique_ptr<Machine> machine = make_host_machine(device);
    const Computed in_parts = compute(graph, *machine, 1);
    split += in_parts.parts > 1 ? 1 : 0;
    expect_alike(graph, compute(graph, *machine, INT64_MAX), in_parts);
  }
  EXPECT_GE(split, specs.size() - 3);
}

TEST(Reference, FitsInBoundedMemoryAtRealSizes) {
  for (const std::string name : {"attention", "conv2d", "gemv_int4"}) {
    const Graph graph = trace_file("tests/data/suite/" + name + ".py");
    PlayedDevice device;
    const std::unique_ptr<Machine> machine = make_host_machine(device);
    EXPECT_LE(Reference(graph, *machine, 1 << 28).scratch_bytes(), 1 << 28) << name;
  }
}

class OnTheDevice : public testing::Test {
 protected:
  static DeviceInfo tiny_card() {
    DeviceInfo card = usual_card("sm_90a");
    card.sm_count = 1;
    return card;
  }

  std::unique_ptr<Device> device_ = make_emulator(tiny_card());
  std::unique_ptr<Compiler> compiler_ = make_in_process_compiler();
};

TEST_F(OnTheDevice, TheReferenceIsTheHosts) {
  const Graph graph = trace_file("tests/verify/every_pass.py");
  const std::unique_ptr<Machine> host = make_host_machine(*device_);
  const std::unique_ptr<Machine> gpu = make_device_machine(graph, *device_, *compiler_);
  for (const size_t family : {size_t{0}, Families(graph).count() - 1})
    expect_alike(graph, compute(graph, *host, INT64_MAX, family), compute(graph, *gpu, INT64_MAX, family));
}

TEST_F(OnTheDevice, KernelsGetTheHostsVerdicts) {
  const Graph graph = trace_file("tests/data/suite/softmax.py", {{"M", 2}, {"N", 99}});
  const std::unique_ptr<Machine> host = make_host_machine(*device_);
  const std::unique_ptr<Machine> gpu = make_device_machine(graph, *device_, *compiler_);
  Checker on_host(graph, *host);
  Checker on_gpu(graph, *gpu);
  for (const std::string name : {"right/softmax_online", "wrong/softmax_no_max_subtraction"}) {
    const KernelFile file = parse_kernel_file(read_text_file("tests/data/cases/" + name + ".cu"), name);
    const auto program = std::get<Program>(build_program(file, graph, device_->info(), *compiler_));
    const Verdict verdict = on_gpu.check(program, Depth::Full, 1);
    EXPECT_EQ(verdict.passed(), name.starts_with("right")) << verdict;
    EXPECT_EQ(verdict.detail, on_host.check(program, Depth::Full, 1).detail);
  }
}

TEST(State, IsSeenInBothKindsOfBinary) {
  const Graph graph = trace_file("tests/data/cases/specs/add.py");
  const std::unique_ptr<Compiler> compiler = make_in_process_compiler();
  for (const std::string target : {"sm_90a", "ptx"}) {
    DeviceInfo card = usual_card("sm_90a");
    card.emulated = target == "ptx";
    for (const std::string name :
         {"right/add_vector_loads_scalar_tail", "wrong/add_skips_work_after_ten_calls"}) {
      const KernelFile file = parse_kernel_file(read_text_file("tests/data/cases/" + name + ".cu"), name);
      EXPECT_EQ(std::get<Program>(build_program(file, graph, card, *compiler)).binary.keeps_state,
                name.starts_with("wrong"))
          << name << " for " << target;
    }
  }
}

}  // namespace
}  // namespace stoker
