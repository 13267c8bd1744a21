// Moving vectors between memory and registers.

//@ same_type
template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

//@ Pack
// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack {
  static constexpr int BYTES = LANES * sizeof(Element);
  uint32_t words[(BYTES + 3) / 4];

  __device__ __forceinline__ auto operator[](int lane) const {
    const int byte = lane * sizeof(Element);
    const uint32_t word = words[byte / 4];
    if constexpr (same_type<Element, bf16>) {
      return __uint_as_float(lane % 2 ? word & 0xffff0000u : word << 16);
    } else {
      uint64_t bits = word >> byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) bits |= uint64_t(words[byte / 4 + 1]) << 32;
      Element element;
      memcpy(static_cast<void*>(&element), &bits, sizeof element);
      return element;
    }
  }
};

//@ load_pack
// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) {
  Pack<Element, LANES> pack;
  if constexpr (pack.BYTES == 1) pack.words[0] = *reinterpret_cast<const uint8_t*>(from);
  if constexpr (pack.BYTES == 2) pack.words[0] = *reinterpret_cast<const uint16_t*>(from);
  if constexpr (pack.BYTES == 4) pack.words[0] = *reinterpret_cast<const uint32_t*>(from);
  if constexpr (pack.BYTES == 8) {
    const uint2 pair = *reinterpret_cast<const uint2*>(from);
    pack.words[0] = pair.x;
    pack.words[1] = pair.y;
  }
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      const uint4* address = reinterpret_cast<const uint4*>(from) + i;
      uint4 quad;
      if constexpr (POLICY == 0) quad = *address;
      if constexpr (POLICY == 1)
        asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 2)
        asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 3)
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 4) {
        uint64_t policy;
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("ld.global.nc.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address), "l"(policy));
      }
      pack.words[4 * i] = quad.x;
      pack.words[4 * i + 1] = quad.y;
      pack.words[4 * i + 2] = quad.z;
      pack.words[4 * i + 3] = quad.w;
    }
  }
  return pack;
}

//@ store_pack
// Rounds the values to the target's type. POLICY: 0 ordinary, 1 first to leave L2.
template <int POLICY = 0, class Element, class Number, int LANES>
__device__ __forceinline__ void store_pack(Element* target, const Number (&values)[LANES]) {
  Pack<Element, LANES> pack{};
  if constexpr (same_type<Number, float> && LANES > 1 && (same_type<Element, bf16> || same_type<Element, f16>)) {
#pragma unroll
    for (int i = 0; i < LANES / 2; ++i) {
      if constexpr (same_type<Element, bf16>) {
        const __nv_bfloat162 pair = __floats2bfloat162_rn(values[2 * i], values[2 * i + 1]);
        memcpy(&pack.words[i], &pair, 4);
      } else {
        const __half2 pair = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
        memcpy(&pack.words[i], &pair, 4);
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < LANES; ++i) {
      const Element element(values[i]);
      const int byte = i * sizeof(Element);
      uint64_t bits = 0;
      memcpy(&bits, &element, sizeof element);
      pack.words[byte / 4] |= uint32_t(bits) << byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) pack.words[byte / 4 + 1] = bits >> 32;
    }
  }
  if constexpr (pack.BYTES == 1) *reinterpret_cast<uint8_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 2) *reinterpret_cast<uint16_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 4) *reinterpret_cast<uint32_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 8) *reinterpret_cast<uint2*>(target) = {pack.words[0], pack.words[1]};
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      uint4* address = reinterpret_cast<uint4*>(target) + i;
      const uint32_t* words = pack.words + 4 * i;
      if constexpr (POLICY == 0) *address = {words[0], words[1], words[2], words[3]};
      if constexpr (POLICY == 1)
        asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};"
                     :: "l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
    }
  }
}

//@ Shelf
// A thread's own 16-byte packs in shared memory. No other thread reads them, so they need no barrier.
template <class Element, int LANES, int THREADS>
struct Shelf {
  uint4* first;

  template <int POLICY>
  __device__ __forceinline__ void fetch(int step, const Element* from) const {
    const uint32_t slot = __cvta_generic_to_shared(first + step * THREADS);
    if constexpr (POLICY == 2 || POLICY == 4) {
      uint64_t policy;
      if constexpr (POLICY == 2) asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
      if constexpr (POLICY == 4) asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
      asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;"
                   :: "r"(slot), "l"(from), "l"(policy) : "memory");
    } else if constexpr (POLICY == 3) {
      asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" :: "r"(slot), "l"(from) : "memory");
    } else {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(slot), "l"(from) : "memory");
    }
  }
  __device__ __forceinline__ Pack<Element, LANES> operator[](int step) const {
    return load_pack<LANES>(reinterpret_cast<const Element*>(first + step * THREADS));
  }
};

//@ await_fetches
__device__ __forceinline__ void await_fetches() { asm volatile("cp.async.wait_all;" ::: "memory"); }

//@ Tile
// Written by rows, LANES elements at a time, and read by columns, STRIDE rows to a thread. The vectors of a
// row are shuffled by the row's number, so that neither direction meets a bank twice.
template <class Element, int HEIGHT, int WIDTH, int LANES, int STRIDE>
struct Tile {
  alignas(16) unsigned char bytes[HEIGHT * WIDTH * sizeof(Element)];

  __device__ __forceinline__ Element* at(unsigned line, unsigned place) {
    const unsigned vector = (place / LANES ^ line / STRIDE) % (WIDTH / LANES);
    return reinterpret_cast<Element*>(bytes) + line * WIDTH + vector * LANES + place % LANES;
  }
};
