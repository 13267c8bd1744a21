// Accumulators. Each has `empty`, `add` for a term, and `merge` for another of its kind. Their numbers
// have at least 32 bits.

//@ highest
template <class Number>
__device__ __forceinline__ Number highest() {
  if constexpr (Number(0.5) != Number(0))
    return Number(INFINITY);
  else if constexpr (Number(-1) < Number(1))
    return Number(~0ull >> (65 - 8 * sizeof(Number)));
  else
    return Number(-1);
}

//@ lowest
template <class Number>
__device__ __forceinline__ Number lowest() {
  if constexpr (Number(-1) < Number(1))
    return -highest<Number>() - Number(1);
  else
    return Number(0);
}

//@ Sum
template <class Number>
struct Sum {
  Number value;

  static __device__ Sum empty() { return {Number(0)}; }
  __device__ void add(Number term) { value += term; }
  __device__ void merge(Sum other) { add(other.value); }
};

//@ Product
template <class Number>
struct Product {
  Number value;

  static __device__ Product empty() { return {Number(1)}; }
  __device__ void add(Number term) { value *= term; }
  __device__ void merge(Product other) { add(other.value); }
};

//@ Largest
template <class Number>
struct Largest {
  Number value;

  static __device__ Largest empty() { return {lowest<Number>()}; }
  __device__ void add(Number term) { value = larger(value, term); }
  __device__ void merge(Largest other) { add(other.value); }
};

//@ Smallest
template <class Number>
struct Smallest {
  Number value;

  static __device__ Smallest empty() { return {highest<Number>()}; }
  __device__ void add(Number term) { value = smaller(value, term); }
  __device__ void merge(Smallest other) { add(other.value); }
};

//@ Winner
// The first place of the largest or the smallest term. NaN beats every number.
template <class Number, class Position, bool LARGEST>
struct Winner {
  Number best;
  Position value;

  static __device__ Winner empty() {
    return {LARGEST ? lowest<Number>() : highest<Number>(), highest<Position>()};
  }
  __device__ void add(Number term, Position place) {
    const bool better = best == best && !(LARGEST ? term <= best : term >= best);
    const bool tied = term == best || (term != term && best != best);
    if (better || (tied && place < value)) *this = {term, place};
  }
  __device__ void merge(Winner other) { add(other.best, other.value); }
};

//@ ExpSum
// The largest term and the sum of exp(term - largest), in one pass: a new maximum rescales the sum.
struct ExpSum {
  float value;
  float sum;

  static __device__ ExpSum empty() { return {-INFINITY, 0.0f}; }
  __device__ float shift() const { return fmaxf(value, -FLT_MAX); }  // finite, so that -inf adds 0
  __device__ float total() const { return value == -INFINITY ? NAN : sum; }

  __device__ void raise_to(float top) {
    const float before = shift();
    value = larger(value, top);
    sum *= fast_exp(before - shift());
  }
  template <int COUNT>
  __device__ __forceinline__ void add(const float (&terms)[COUNT]) {
    float top = terms[0];
#pragma unroll
    for (int i = 1; i < COUNT; ++i) top = larger(top, terms[i]);
    raise_to(top);
#pragma unroll
    for (int i = 0; i < COUNT; ++i) sum += fast_exp(terms[i] - shift());
  }
  __device__ void add(float term) {
    raise_to(term);
    sum += fast_exp(term - shift());
  }
  __device__ void merge(ExpSum other) {
    raise_to(other.value);
    sum += other.sum * fast_exp(other.shift() - shift());
  }
};

//@ Moments
// The mean and the sum of squared deviations from it, in one pass, by Chan's pairwise update. Unlike a sum
// of squares, it keeps its digits when the mean is far from zero.
struct Moments {
  float value;
  float squares;
  float count;

  static __device__ Moments empty() { return {0.0f, 0.0f, 0.0f}; }
  __device__ float total() const { return squares; }

  template <int COUNT>
  __device__ __forceinline__ void add(const float (&terms)[COUNT]) {
    Moments group{terms[0], 0.0f, COUNT};
#pragma unroll
    for (int i = 1; i < COUNT; ++i) group.value += terms[i];
    group.value *= 1.0f / COUNT;
#pragma unroll
    for (int i = 0; i < COUNT; ++i) group.squares += (terms[i] - group.value) * (terms[i] - group.value);
    merge(group);
  }
  __device__ void add(float term) { merge({term, 0.0f, 1.0f}); }
  __device__ void merge(Moments other) {
    const float gap = other.value - value;
    const float step = count == 0.0f ? gap : gap * __fdividef(other.count, count + other.count);
    squares += other.squares + gap * (step * count);
    value += step;
    count += other.count;
  }
};

//@ atomic_merge
template <class Word, class Accumulator>
__device__ void swap_in(Word* target, Accumulator part) {
  for (Word seen = atomicAdd(target, Word(0)), expected = ~seen; seen != expected;) {
    Accumulator merged;
    memcpy(&merged, &seen, sizeof merged);
    merged.merge(part);
    Word desired;
    memcpy(&desired, &merged, sizeof merged);
    expected = seen;
    seen = atomicCAS(target, expected, desired);
  }
}
template <class Accumulator, class Number>
__device__ void atomic_merge(Number* target, Accumulator part) {
  if constexpr (sizeof(Number) == 4)
    swap_in(reinterpret_cast<unsigned*>(target), part);
  else
    swap_in(reinterpret_cast<unsigned long long*>(target), part);
}
template <class Number>
__device__ void atomic_merge(Number* target, Sum<Number> part) {
  if constexpr (sizeof(Number) == 8 && Number(0.5) == Number(0))
    atomicAdd(reinterpret_cast<unsigned long long*>(target), static_cast<unsigned long long>(part.value));
  else
    atomicAdd(target, part.value);
}
