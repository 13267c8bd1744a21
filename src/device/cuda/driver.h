#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

// cuda.h renames many functions to their current version (cuMemAlloc to cuMemAlloc_v2). Members and symbols
// both take the expanded name, so that a signature always goes with its own symbol.
#define STOKER_DRIVER_FUNCTIONS(X) \
  X(cuCtxResetPersistingL2Cache)   \
  X(cuCtxSetCurrent)               \
  X(cuDeviceGet)                   \
  X(cuDeviceGetAttribute)          \
  X(cuDeviceGetCount)              \
  X(cuDeviceGetName)               \
  X(cuDeviceGetUuid)               \
  X(cuDevicePrimaryCtxRelease)     \
  X(cuDevicePrimaryCtxRetain)      \
  X(cuDeviceTotalMem)              \
  X(cuDriverGetVersion)            \
  X(cuEventCreate)                 \
  X(cuEventDestroy)                \
  X(cuEventElapsedTime)            \
  X(cuEventRecord)                 \
  X(cuFuncGetAttribute)            \
  X(cuFuncGetParamInfo)            \
  X(cuFuncSetAttribute)            \
  X(cuGetErrorName)                \
  X(cuGetErrorString)              \
  X(cuGraphDestroy)                \
  X(cuGraphExecDestroy)            \
  X(cuGraphInstantiateWithFlags)   \
  X(cuGraphLaunch)                 \
  X(cuGraphUpload)                 \
  X(cuInit)                        \
  X(cuLaunchKernelEx)              \
  X(cuMemAlloc)                    \
  X(cuMemFree)                     \
  X(cuMemFreeHost)                 \
  X(cuMemGetInfo)                  \
  X(cuMemHostAlloc)                \
  X(cuMemHostGetDevicePointer)     \
  X(cuMemcpyDtoDAsync)             \
  X(cuMemcpyDtoHAsync)             \
  X(cuMemcpyHtoDAsync)             \
  X(cuMemsetD8Async)               \
  X(cuModuleGetFunction)           \
  X(cuModuleLoadData)              \
  X(cuModuleUnload)                \
  X(cuStreamBeginCapture)          \
  X(cuStreamCreate)                \
  X(cuStreamDestroy)               \
  X(cuStreamEndCapture)            \
  X(cuStreamQuery)                 \
  X(cuStreamSynchronize)           \
  X(cuTensorMapEncodeTiled)        \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor)

namespace stoker::cuda {

// NVIDIA's driver, loaded at run time so that stoker starts on machines that have none.
struct Driver {
#define STOKER_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  STOKER_DRIVER_FUNCTIONS(STOKER_DECLARE)
#undef STOKER_DECLARE

  std::string version;  // the newest CUDA that it serves: "13.0"

  // "invalid argument (CUDA_ERROR_INVALID_VALUE)"
  std::string describe(CUresult result) const;

  // Throws EnvironmentError unless it is success. `action` completes "cannot ...".
  void require(CUresult result, std::string_view action) const;
};

// Throws NoGpuError, with the cure, if there is no driver, it is too old, or it finds no GPU.
Driver load_driver();

}  // namespace stoker::cuda
