// Tensor copies of patches of an image, with up to four axes of pixels.

//@ PatchAxis
// Rows are numbered patch by patch, TILE in each. This axis has PIXELS pixels, of which a patch takes SIDE.
struct NoPatchAxis {
  static constexpr uint32_t PATCHES = 1;
  static constexpr uint32_t AREA = 1;
};
template <uint32_t PIXELS, uint32_t SIDE, class Inner = NoPatchAxis>
struct PatchAxis {
  static constexpr uint32_t COUNT = (PIXELS + SIDE - 1) / SIDE;
  static constexpr uint32_t PATCHES = COUNT * Inner::PATCHES;
  static constexpr uint32_t AREA = SIDE * Inner::AREA;

  // A row's coordinate. Rows after the last patch lie beyond the outermost axis's end.
  template <uint32_t TILE>
  static __device__ __forceinline__ int inner(uint32_t row) {
    return row / TILE / Inner::PATCHES % COUNT * SIDE + row / Inner::AREA % SIDE;
  }
  template <uint32_t TILE>
  static __device__ __forceinline__ int outermost(uint32_t row) {
    return row / TILE / Inner::PATCHES * SIDE + row / Inner::AREA % SIDE;
  }
};

//@ load_window
// Copies a box of a 5-D tensor, whose barrier counts the bytes. Coordinates may be negative.
__device__ __forceinline__ void load_window(uint32_t target, const CUtensorMap& map, int channel, int first, int second,
                                            int third, int fourth, Barrier barrier) {
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];"
               :: "r"(target), "l"(&map), "r"(channel), "r"(first), "r"(second), "r"(third), "r"(fourth),
                  "r"(barrier.address) : "memory");
}

//@ store_window
// A whole warp sends a box of a 5-D tensor that it has written. POLICY: 0 ordinary, 1 first to leave L2.
template <int POLICY>
__device__ __forceinline__ void store_window(const CUtensorMap& map, int channel, int first, int second, int third,
                                             int fourth, uint32_t source) {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncwarp();
  if (threadIdx.x % 32 == 0) {
    asm volatile("cp.async.bulk.tensor.5d.global.shared::cta.bulk_group.L2::cache_hint"
                 " [%0, {%1, %2, %3, %4, %5}], [%6], %7;"
                 :: "l"(&map), "r"(channel), "r"(first), "r"(second), "r"(third), "r"(fourth), "r"(source),
                    "l"(box_policy<POLICY>()) : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  }
  __syncwarp();
}
