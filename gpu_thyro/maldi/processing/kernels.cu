// MALDI processing on CUDA. The CPU's twins are in loops.py and median.py.
//
// Spectra lie back to back: row r is values[starts[r] .. starts[r + 1]), and its axis begins at
// mz[mz_starts[r]]. A whole spectrum does not fit in shared memory, so the filters take one tile
// and its halo per block, and the reductions take one row per block. Blocks are whole warps.
// There are no includes, because NVRTC has no standard headers.

#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(type, name) extern __shared__ type name[]
#endif

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int LANES = 32, WORD_BITS = 32, MOST_THREADS = 1024;
constexpr int RADIX_BITS = 11;
constexpr int RADIX_BINS = 1 << RADIX_BITS;
constexpr double MAD_TO_SIGMA = 1.4826;

__device__ inline float infinity() { return __uint_as_float(0x7f800000u); }
__device__ inline float not_a_number() { return __uint_as_float(0x7fc00000u); }

// Unlike fmaxf, never gives -0, whose bits would sort last in the median.
__device__ inline float positive_part(float value) { return value > 0.0f ? value : 0.0f; }

// The block's total, added in a fixed order and returned to every thread. Call it once a kernel.
__device__ double block_sum(double value) {
  __shared__ double of_warp[LANES];
  for (int step = LANES / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  if (threadIdx.x % LANES == 0) of_warp[threadIdx.x / LANES] = value;
  __syncthreads();
  double total = 0.0;
  for (unsigned warp = 0; warp < blockDim.x / LANES; warp++) total += of_warp[warp];
  return total;
}

// The sum of `value` over the threads before this one, and over all of them.
__device__ int block_prefix(int value, int& total) {
  __shared__ int of_warp[LANES];
  const int lane = threadIdx.x % LANES;
  int running = value;
  for (int step = 1; step < LANES; step *= 2) {
    const int earlier = __shfl_up_sync(ALL_LANES, running, step);
    if (lane >= step) running += earlier;
  }
  if (lane == LANES - 1) of_warp[threadIdx.x / LANES] = running;
  __syncthreads();
  int before = running - value;
  total = 0;
  for (unsigned warp = 0; warp < blockDim.x / LANES; warp++) {
    if (warp < threadIdx.x / LANES) before += of_warp[warp];
    total += of_warp[warp];
  }
  __syncthreads();
  return before;
}

// ---- Smoothing and baseline: one tile per block ----

struct Tile {
  long long row_start;
  int points, first, count;
};

// Tiles past the end of a short row have no points.
__device__ Tile tile_of_block(const long long* starts, int tiles_per_row, int tile_points) {
  const int row = blockIdx.x / tiles_per_row, first = blockIdx.x % tiles_per_row * tile_points;
  const int points = (int)(starts[row + 1] - starts[row]);
  return {starts[row], points, first, min(tile_points, points - first)};
}

extern "C" __global__ void smooth(const float* __restrict__ raw, float* __restrict__ out,
                                  const long long* starts, int tiles_per_row, int tile_points,
                                  const double* __restrict__ weights, int half) {
  DYNAMIC_SHARED(float, shared);
  const Tile tile = tile_of_block(starts, tiles_per_row, tile_points);
  if (tile.count <= 0) return;
  raw += tile.row_start;
  out += tile.row_start;
  const int window = 2 * half + 1;
  float *moving = shared, *padded = shared + half + 1;
  for (int i = threadIdx.x; i <= half; i += blockDim.x) {
    moving[i] = (float)weights[half * window + half + i];
  }
  for (int i = threadIdx.x; i < tile.count + 2 * half; i += blockDim.x) {
    const int point = tile.first - half + i;
    padded[i] = point >= 0 && point < tile.points ? raw[point] : 0.0f;
  }
  __syncthreads();

  for (int i = threadIdx.x; i < tile.count; i += blockDim.x) {
    const int point = tile.first + i;
    const float* centre = padded + half + i;
    float value = *centre;
    if (point >= half && point < tile.points - half) {
      value *= moving[0];
      for (int step = 1; step <= half; step++) value += moving[step] * (centre[-step] + centre[step]);
    } else if (tile.points >= window) {
      const int first = point < half ? 0 : tile.points - window;
      double fitted = 0.0;
      for (int j = 0; j < window; j++) fitted += weights[(point - first) * window + j] * raw[first + j];
      value = (float)fitted;
    }
    out[point] = positive_part(value);
  }
}

// The running maximum of the negated input over the tile, widening the window fourfold a pass.
// Applied twice, it erodes and then dilates.
__device__ const float* negated_sliding_max(const float* in, Tile tile, int half, float* values) {
  const int window = 2 * half + 1;
  int length = tile.count + 2 * half;
  float* spare = values + length;
  for (int i = threadIdx.x; i < length; i += blockDim.x) {
    const int point = tile.first - half + i;
    values[i] = point >= 0 && point < tile.points ? -in[tile.row_start + point] : -infinity();
  }
  __syncthreads();
  for (int covered = 1; covered < window;) {
    const int reach = min(3 * covered, window - covered);
    const int second = min(covered, reach), third = min(2 * covered, reach);
    length -= reach;
    for (int i = threadIdx.x; i < length; i += blockDim.x) {
      spare[i] = fmaxf(fmaxf(values[i], values[i + second]),
                       fmaxf(values[i + third], values[i + reach]));
    }
    __syncthreads();
    float* const widened = spare;
    spare = values;
    values = widened;
    covered += reach;
  }
  return values;
}

extern "C" __global__ void erode(const float* __restrict__ raw, float* __restrict__ negated_floor,
                                 const long long* starts, int tiles_per_row, int tile_points,
                                 int half) {
  DYNAMIC_SHARED(float, shared);
  const Tile tile = tile_of_block(starts, tiles_per_row, tile_points);
  if (tile.count <= 0) return;
  const float* eroded = negated_sliding_max(raw, tile, half, shared);
  for (int i = threadIdx.x; i < tile.count; i += blockDim.x) {
    negated_floor[tile.row_start + tile.first + i] = eroded[i];
  }
}

extern "C" __global__ void subtract_baseline(float* __restrict__ values,
                                             const float* __restrict__ negated_floor,
                                             const long long* starts, int tiles_per_row,
                                             int tile_points, int half) {
  DYNAMIC_SHARED(float, shared);
  const Tile tile = tile_of_block(starts, tiles_per_row, tile_points);
  if (tile.count <= 0) return;
  const float* baseline = negated_sliding_max(negated_floor, tile, half, shared);
  values += tile.row_start + tile.first;
  for (int i = threadIdx.x; i < tile.count; i += blockDim.x) {
    values[i] = positive_part(values[i] - baseline[i]);
  }
}

// ---- Normalising and peak picking: one row per block ----

// A row's verdict is 1 if it is fit to process, 0 if it is empty or flat, NaN if it is not finite.
extern "C" __global__ void survey(const float* __restrict__ raw, const long long* starts,
                                  double* verdicts) {
  const int points = (int)(starts[blockIdx.x + 1] - starts[blockIdx.x]);
  raw += starts[blockIdx.x];
  bool is_finite = true, varies = false;
  for (int i = threadIdx.x; i < points; i += blockDim.x) {
    is_finite &= fabsf(raw[i]) < infinity();
    varies |= raw[i] != raw[0];
  }
  const double total = block_sum(is_finite ? (double)varies : (double)not_a_number());
  if (threadIdx.x == 0) verdicts[blockIdx.x] = total > 0.0 ? 1.0 : total;
}

extern "C" __global__ void normalise(float* __restrict__ values, const long long* starts,
                                     const double* __restrict__ mz, const long long* mz_starts,
                                     const double* verdicts, double* areas) {
  const int points = (int)(starts[blockIdx.x + 1] - starts[blockIdx.x]);
  values += starts[blockIdx.x];
  mz += mz_starts[blockIdx.x];
  double of_thread = 0.0;
  for (int i = threadIdx.x; i < points - 1; i += blockDim.x) {
    of_thread += ((double)values[i] + (double)values[i + 1]) * (mz[i + 1] - mz[i]);
  }
  const double area = verdicts[blockIdx.x] * block_sum(of_thread) / 2.0;
  const float scale = (float)(1.0 / area);
  const bool is_usable = scale > 0.0f && scale < infinity();
  for (int i = threadIdx.x; i < points; i += blockDim.x) {
    values[i] = is_usable ? values[i] * scale : 0.0f;
  }
  if (threadIdx.x == 0) {
    areas[blockIdx.x] = is_usable ? area : area < infinity() ? 0.0 : (double)not_a_number();
  }
}

// The exact median of |value - centre|, by radix selection: such floats sort as their bits do.
__device__ float median_distance(const float* values, int points, float centre) {
  __shared__ int histogram[RADIX_BINS], chosen_digit, rank_within;
  __shared__ unsigned largest_below;
  const int bins_each = (RADIX_BINS + blockDim.x - 1) / blockDim.x;
  const int first_bin = threadIdx.x * bins_each, end_bin = min(first_bin + bins_each, RADIX_BINS);
  unsigned upper = 0;
  int rank = points / 2;
  // The sign bit is zero, which leaves digits of 11, 11 and 9 bits.
  for (int unknown = 31; unknown > 0;) {
    const int shift = max(unknown - RADIX_BITS, 0);
    for (int bin = threadIdx.x; bin < RADIX_BINS; bin += blockDim.x) histogram[bin] = 0;
    if (threadIdx.x == 0) largest_below = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < points; i += blockDim.x) {
      const unsigned rest = __float_as_uint(fabsf(values[i] - centre)) ^ upper;
      if (rest >> unknown == 0) atomicAdd(&histogram[rest >> shift], 1);
    }
    __syncthreads();
    int of_thread = 0, total;
    for (int bin = first_bin; bin < end_bin; bin++) of_thread += histogram[bin];
    int remaining = rank - block_prefix(of_thread, total);
    if (remaining >= 0 && remaining < of_thread) {
      int bin = first_bin;
      while (remaining >= histogram[bin]) remaining -= histogram[bin++];
      chosen_digit = bin;
      rank_within = remaining;
    }
    __syncthreads();
    upper |= (unsigned)chosen_digit << shift;
    rank = rank_within;
    unknown = shift;
  }

  unsigned lower = upper;
  // An even count also needs the rank before, which is a smaller value unless the two are tied.
  if (points % 2 == 0 && rank == 0) {
    unsigned of_thread = 0;
    for (int i = threadIdx.x; i < points; i += blockDim.x) {
      const unsigned key = __float_as_uint(fabsf(values[i] - centre));
      if (key < upper) of_thread = max(of_thread, key);
    }
    atomicMax(&largest_below, of_thread);
    __syncthreads();
    lower = largest_below;
    __syncthreads();
  }
  return (__uint_as_float(lower) + __uint_as_float(upper)) * 0.5f;
}

__device__ bool tops_its_window(const float* values, int points, int point, int half) {
  const float height = values[point];
  for (int step = 1; step <= half; step++) {
    if (point - step >= 0 && values[point - step] >= height) return false;
    if (point + step < points && values[point + step] > height) return false;
  }
  return true;
}

// Writes each row's peak positions, ascending, from slots[slot_starts[row]] on. Two peaks lie
// more than a half-window apart, so points / (half + 1) + 1 slots always suffice.
extern "C" __global__ void pick_peaks(const float* __restrict__ values, const long long* starts,
                                      int half, double signal_to_noise, int* __restrict__ slots,
                                      const long long* slot_starts, int* counts) {
  const int points = (int)(starts[blockIdx.x + 1] - starts[blockIdx.x]);
  values += starts[blockIdx.x];
  slots += slot_starts[blockIdx.x];
  __shared__ unsigned marks[MOST_THREADS];
  int found = 0;
  if (points > 0) {
    const float mad = median_distance(values, points, median_distance(values, points, 0.0f));
    const double threshold = signal_to_noise * (MAD_TO_SIGMA * mad);
    // Peaks are rare, so they are marked in a word of bits for each thread, and put in order once a
    // stretch. Ordering every stride would cost two barriers for each point that a thread reads.
    const int stretch = WORD_BITS * blockDim.x;
    for (int first = 0; first < points; first += stretch) {
      marks[threadIdx.x] = 0;
      __syncthreads();
      for (int i = threadIdx.x; i < min(stretch, points - first); i += blockDim.x) {
        if (values[first + i] > threshold && tops_its_window(values, points, first + i, half)) {
          atomicOr(&marks[i / WORD_BITS], 1u << i % WORD_BITS);
        }
      }
      __syncthreads();
      unsigned of_thread = marks[threadIdx.x];
      int in_stretch, slot = found + block_prefix(__popc(of_thread), in_stretch);
      for (; of_thread; of_thread &= of_thread - 1) slots[slot++] = first + WORD_BITS * threadIdx.x + __ffs(of_thread) - 1;
      found += in_stretch;
    }
  }
  if (threadIdx.x == 0) counts[blockIdx.x] = found;
}

extern "C" __global__ void gather_peaks(const float* values, const long long* starts,
                                        const double* mz, const long long* mz_starts,
                                        const int* slots, const long long* slot_starts,
                                        const long long* peak_starts, double* peak_mz,
                                        float* heights) {
  const int row = blockIdx.x, count = (int)(peak_starts[row + 1] - peak_starts[row]);
  for (int peak = threadIdx.x; peak < count; peak += blockDim.x) {
    const int point = slots[slot_starts[row] + peak];
    peak_mz[peak_starts[row] + peak] = mz[mz_starts[row] + point];
    heights[peak_starts[row] + peak] = values[starts[row] + point];
  }
}
