#pragma once

// A stand-in for NVIDIA's driver, with host memory as device memory. It knows a few kernels, by their
// plain names or by those that they get in a kernel file:
//
//   copy(const char* from, char* to, int bytes)    mapped(CUtensorMap, long long)    idle()
//   crash(), misalign(), lose_memory(): each ruins the context with its error        spin(): never ends

#include <cuda.h>

#include <array>
#include <map>
#include <string>
#include <vector>

namespace fake {

struct Card {
  std::string name = "NVIDIA H100 80GB HBM3";
  int capability = 90;
};

struct KernelRun {
  std::string name;
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  std::array<unsigned, 3> cluster{};
  unsigned shared_bytes = 0;
  bool cooperative = false;
  bool overlap = false;
  std::vector<std::string> parameters;
  CUstream stream = nullptr;
};

struct TensorMap {
  CUtensorMapDataType type{};
  CUdeviceptr address = 0;
  std::vector<uint64_t> dims, strides, box;
  CUtensorMapSwizzle swizzle{};
  CUtensorMapL2promotion promotion{};
};

struct State {
  std::vector<Card> cards{Card{}};
  int version = CUDA_VERSION;
  CUresult init_result = CUDA_SUCCESS;

  std::vector<std::string> timeline;  // what the stream ran: kernels' names, "memset", "event"
  std::vector<KernelRun> kernels;
  std::vector<TensorMap> tensor_maps;
  int graphs_made = 0;
  int open_handles = 0;
  int pushed_contexts = 0;
  std::vector<std::string> misuses;  // calls that a real driver would refuse, or never return from
};

inline constexpr int kSmCount = 132;
inline constexpr int kBlocksPerSm = 2;
inline constexpr int kStaticSharedBytes = 1024;
inline constexpr int kSharedBytesPerBlock = 232448;
inline constexpr float kElapsedMilliseconds = 0.125F;

// As in a new process.
void reset();
State& state();

}  // namespace fake
