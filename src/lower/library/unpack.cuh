// Weights of four bits, two at a time in 16-bit arithmetic.

//@ twice
// The value, which the type must hold exactly, in both halves of a pair.
template <class Element>
__device__ __forceinline__ auto twice(float value) {
  if constexpr (same_type<Element, bf16>)
    return __float2bfloat162_rn(value);
  else
    return __float2half2_rn(value);
}

//@ word_of_pair
template <class Pair>
__device__ __forceinline__ uint32_t word_of_pair(Pair pair) {
  uint32_t word;
  memcpy(&word, &pair, sizeof word);
  return word;
}

//@ nibble_pair
// Two of a vector's nibbles, plus OFFSET, exactly. Each becomes the last bits of a number whose last bit is worth 1,
// which is far quicker than a conversion; then that number is taken off.
template <class Element, bool SIGNED, int OFFSET>
__device__ __forceinline__ auto nibble_pair(const uint32_t (&words)[4], int low, int high) {
  constexpr int BASE = same_type<Element, bf16> ? 128 : 1024;
  constexpr uint32_t BITS = (same_type<Element, bf16> ? 0x43004300 : 0x64006400) + (SIGNED ? 0x00080008 : 0);
  uint32_t word = __byte_perm(words[low / 8] >> low % 2 * 4, words[high / 8] >> high % 2 * 4,
                              low % 8 / 2 + (4 + high % 8 / 2) * 0x100);
  asm("lop3.b32 %0, %0, 0x000f000f, %1, 0x6a;" : "+r"(word) : "n"(BITS));  // (word & mask) ^ BITS
  auto pair = twice<Element>(0);
  memcpy(static_cast<void*>(&pair), &word, sizeof word);
  return __hsub2(pair, twice<Element>(BASE + (SIGNED ? 8 : 0) - OFFSET));
}
