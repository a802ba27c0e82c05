// The pixel-by-peak matrix on CUDA. The CPU's twins are in bin_loops.py.
//
// Binned spectra and matrices are stored row by row.
// There are no includes, because NVRTC has no standard headers.

// A code is a float that is not negative, without its sign bit and its last 15 bits.
constexpr int DROPPED_BITS = 15, BYTE_VALUES = 256;

__device__ inline unsigned code_of(float value) {
  return (__float_as_uint(value) + (1u << (DROPPED_BITS - 1))) >> DROPPED_BITS;
}

__device__ inline float value_of(unsigned code) { return __uint_as_float(code << DROPPED_BITS); }

// One thread for each bin, adding rows in order. Times its area, a row is in counts again.
extern "C" __global__ void sum_counts(const float* __restrict__ values, const double* areas,
                                      int rows, int bins, double* __restrict__ totals) {
  const int bin = blockIdx.x * blockDim.x + threadIdx.x;
  if (bin >= bins) return;
  double sum = 0.0;
#pragma unroll 8
  for (long long row = 0; row < rows; row++) {
    const double area = (float)areas[row];
    sum += values[row * bins + bin] * (area > 0.0 ? area : 0.0);
  }
  totals[bin] = sum;
}

// One row for each block: the codes of the chosen columns, and the median code of all its bins.
extern "C" __global__ void pack_rows(const float* __restrict__ values, int bins,
                                     const long long* __restrict__ columns, int count,
                                     unsigned short* __restrict__ codes, unsigned short* medians) {
  __shared__ int histogram[BYTE_VALUES], rank;
  __shared__ unsigned known;
  values += (long long)blockIdx.x * bins;
  codes += (long long)blockIdx.x * count;
  for (int i = threadIdx.x; i < count; i += blockDim.x) codes[i] = code_of(values[columns[i]]);

  if (threadIdx.x == 0) known = 0, rank = bins / 2;
  for (int shift = 8; shift >= 0; shift -= 8) {
    for (int digit = threadIdx.x; digit < BYTE_VALUES; digit += blockDim.x) histogram[digit] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < bins; i += blockDim.x) {
      const unsigned digit = (code_of(values[i]) ^ known) >> shift;
      if (digit < BYTE_VALUES) atomicAdd(&histogram[digit], 1);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      unsigned digit = 0;
      while (rank >= histogram[digit]) rank -= histogram[digit++];
      known |= digit << shift;
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) medians[blockIdx.x] = known;
}

// One thread for each peak of each row. Peak p adds up the columns from firsts[p] on, with the
// weights from weights[starts[p]] up to weights[starts[p + 1]].
extern "C" __global__ void read_peaks(const unsigned short* __restrict__ codes, int rows,
                                      int columns, const long long* firsts,
                                      const long long* starts, const float* __restrict__ weights,
                                      int peaks, float* __restrict__ matrix) {
  const long long cell = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= (long long)rows * peaks) return;
  const int peak = (int)(cell % peaks);
  codes += cell / peaks * columns + firsts[peak];
  double sum = 0.0;
  for (long long i = starts[peak]; i < starts[peak + 1]; i++) {
    sum += (double)weights[i] * value_of(codes[i - starts[peak]]);
  }
  matrix[cell] = (float)sum;
}
