struct Tiling {
  CUtensorMapDataType type;
  cuuint32_t rank;
  cuuint64_t dims[5], strides[5];
  cuuint32_t box[5];
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion l2_promotion;
};

// The runtime hands out the driver's function, so the program need not link to the driver.
inline cudaError_t encode(CUtensorMap& map, const void* tensor, size_t offset, const Tiling& tiling) {
  static const auto encode_tiled = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  if (encode_tiled == nullptr) return cudaErrorNotSupported;
  // The driver needs a current context, which a thread that has not used the runtime lacks.
  int device = 0;
  cudaError_t error = cudaGetDevice(&device);
  const cuuint32_t element_strides[] = {1, 1, 1, 1, 1};
  const auto attempt = [&] {
    return encode_tiled(&map, tiling.type, tiling.rank,
                        static_cast<char*>(const_cast<void*>(tensor)) + offset, tiling.dims, tiling.strides,
                        tiling.box, element_strides, CU_TENSOR_MAP_INTERLEAVE_NONE, tiling.swizzle,
                        tiling.l2_promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  CUresult result = attempt();
  if (!error && result == CUDA_ERROR_INVALID_CONTEXT) {
    error = cudaSetDevice(device);
    result = attempt();
  }
  return error || result == CUDA_SUCCESS ? error : cudaErrorInvalidValue;
}
