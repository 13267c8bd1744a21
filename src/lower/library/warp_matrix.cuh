// Asynchronous copies, swizzled tiles and a warp's matrix instructions, for sm_80 and later. Shared memory is
// named by 32-bit addresses.

//@ copy_async
// Starts a copy of 4, 8 or 16 bytes to shared memory. If not `inside`, it writes zeros and reads nothing.
template <int BYTES = 16>
__device__ __forceinline__ void copy_async(uint32_t target, const void* source, bool inside = true) {
  if constexpr (BYTES == 16)
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                 :: "r"(target), "l"(source), "r"(inside ? 16 : 0) : "memory");
  else
    asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2, %3;"
                 :: "r"(target), "l"(source), "n"(BYTES), "r"(inside ? BYTES : 0) : "memory");
}

//@ commit_copies
// Makes a group of the copies that the thread has started since the last one.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

//@ await_copies
// Waits until at most PENDING of the thread's groups are under way. Other threads need a barrier after it.
template <int PENDING>
__device__ __forceinline__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
}

//@ TileShare
// Deals ROWS x COLUMNS vectors to THREADS threads, in steps `j`. Up to LONGEST_RUN neighbours share a row.
template <int ROWS, int COLUMNS, int THREADS, int LONGEST_RUN = 32>
struct TileShare {
  static constexpr int RUN = COLUMNS < LONGEST_RUN ? COLUMNS : LONGEST_RUN;
  static constexpr int HEIGHT = THREADS / RUN;
  static constexpr int PASSES = (ROWS + HEIGHT - 1) / HEIGHT;
  static constexpr int STEPS = PASSES * (COLUMNS / RUN);

  // How far a thread's vector lies from its first.
  static __device__ __forceinline__ int down(int j) { return j % PASSES * HEIGHT; }
  static __device__ __forceinline__ int along(int j) { return j / PASSES * RUN; }
  static __device__ __forceinline__ int row(int j) { return int(threadIdx.x / RUN) + down(j); }
  static __device__ __forceinline__ int column(int j) { return int(threadIdx.x % RUN) + along(j); }
  static __device__ __forceinline__ bool has(int j) { return ROWS % HEIGHT == 0 || row(j) < ROWS; }
};

//@ load_matrices
// Lanes 8 i to 8 i + 7 name the 16-byte rows of matrix i. In words[i], lane t gets word t % 4 of row t / 4 of
// that matrix, or of its transpose in 16-bit elements.
template <bool TRANSPOSED>
__device__ __forceinline__ void load_matrices(uint32_t (&words)[4], uint32_t row) {
  if constexpr (TRANSPOSED)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(row) : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(row) : "memory");
}

//@ SharedTile
// Rows of 32 or 64 bytes, or of a multiple of 128, in 16-byte chunks that are shuffled so that the same chunk
// of eight rows meets every bank. Up to 128 bytes, that is the swizzle of a tensor copy.
//
// As an operand, a row holds the terms of one line (a row or column of the result) or, if ACROSS, one term of
// every line. Only 16-bit elements can lie across.
template <int ROW_BYTES, bool ACROSS = false>
struct SharedTile {
  uint32_t address;

  static __device__ __forceinline__ uint32_t offset(uint32_t row, uint32_t chunk) {
    constexpr uint32_t CHUNKS = ROW_BYTES < 128 ? ROW_BYTES / 16 : 8;
    return row * ROW_BYTES + (chunk ^ row / (8 / CHUNKS) % CHUNKS) * 16;
  }
  static __device__ __forceinline__ uint32_t byte(uint32_t row, uint32_t place) {
    return offset(row, place / 16) + place % 16;
  }
  __device__ __forceinline__ uint32_t at(uint32_t row, uint32_t chunk) const { return address + offset(row, chunk); }

  // Lines 16 * strip and on, and the terms of one `step` of 32 bytes, as mma's left operand.
  __device__ __forceinline__ void load_left(uint32_t (&words)[4], uint32_t strip, uint32_t step) const {
    load(words, strip, step, threadIdx.x / 8 % 2, threadIdx.x / 16 % 2);
  }
  // The same as two right operands of 8 lines: words 0 and 1, then 2 and 3.
  __device__ __forceinline__ void load_right(uint32_t (&words)[4], uint32_t strip, uint32_t step) const {
    load(words, strip, step, threadIdx.x / 16 % 2, threadIdx.x / 8 % 2);
  }

 private:
  // The lane's own part is kept apart from the rest, most of which then folds into the instruction.
  __device__ __forceinline__ void load(uint32_t (&words)[4], uint32_t strip, uint32_t step, uint32_t line_half,
                                       uint32_t term_half) const {
    const uint32_t own = offset((ACROSS ? term_half : line_half) * 8 + threadIdx.x % 8, ACROSS ? line_half : term_half);
    const uint32_t down = ACROSS ? step : strip;
    const uint32_t along = ACROSS ? strip : step;
    load_matrices<ACROSS>(words, address + (own ^ along % 4 * 32) + down * 16 * ROW_BYTES + along / 4 * 128);
  }
};

//@ InstructionTypes
// What the matrix instructions call an element type. A float is a tf32.
template <class Element>
struct InstructionTypes {
  static constexpr char MMA[] = "m16n8k16.row.col.f32.bf16.bf16.f32";
};
template <>
struct InstructionTypes<f16> {
  static constexpr char MMA[] = "m16n8k16.row.col.f32.f16.f16.f32";
};
template <>
struct InstructionTypes<float> {
  static constexpr char MMA[] = "m16n8k8.row.col.f32.tf32.tf32.f32";
};

//@ mma
// A warp does sums += left x right: 16 rows, 8 columns, 32 bytes of terms. Lane t holds, in sums[i], row
// t / 4 + i / 2 * 8 and column t % 4 * 2 + i % 2. Of the terms it holds word t % 4 + i / 2 * 4 of row
// t / 4 + i % 2 * 8 in left[i], and words t % 4 and t % 4 + 4 of column t / 4 in `right_low` and `right_high`.
template <class Element>
__device__ __forceinline__ void mma(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low,
                                    uint32_t right_high) {
  asm volatile("mma.sync.aligned.%10 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low), "r"(right_high),
                 "C"(InstructionTypes<Element>::MMA));
}
