// Has the entry points of nvcc's build of a tuned file. Its op fills an output's first 4 bytes with 7.

#include <cuda.h>

extern "C" const char* stoker_entry_prepare() { return nullptr; }

extern "C" const char* stoker_entry_launch(void* const* arguments) {
  const auto out = reinterpret_cast<CUdeviceptr>(arguments[0]);
  if (out % 16 != 0) return "misaligned address";
  auto* stream = static_cast<CUstream>(arguments[1]);
  return stream != nullptr && cuMemsetD8Async(out, 7, 4, stream) == CUDA_SUCCESS ? nullptr : "no stream";
}
