// Reading spectra at other m/z values on CUDA. The CPU's twins are in resampling.py and bin_loops.py.
//
// Spectra lie back to back, as in kernels.cu.

__device__ int first_at_or_above(const double* ascending, int count, double target) {
  int low = 0, high = count;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (ascending[middle] < target) low = middle + 1;
    else high = middle;
  }
  return low;
}

__device__ bool reaches(const double* mz, int points, double target) {
  return points > 0 && mz[0] <= target && target <= mz[points - 1];
}

__device__ double interpolate(const float* values, const double* mz, int points, double target) {
  const int right = first_at_or_above(mz, points, target);
  if (mz[right] == target) return values[right];
  const double low = values[right - 1], high = values[right];
  return low + (high - low) * ((target - mz[right - 1]) / (mz[right] - mz[right - 1]));
}

// One thread per point of the axis, adding rows in order, so that the sum repeats exactly.
// `totals` has two rows: the sums, and how many spectra reach each point.
extern "C" __global__ void sum_onto(const float* __restrict__ values, const long long* starts,
                                    const double* mz, const long long* mz_starts,
                                    const double* areas, int rows, const double* axis,
                                    int axis_points, int is_aligned, double* __restrict__ totals) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  if (point >= axis_points) return;
  double sum = 0.0;
  int count = 0;
  if (is_aligned) {
    // There are few threads for so many bytes, so each keeps several loads in flight.
#pragma unroll 8
    for (long long row = 0; row < rows; row++) {
      sum += values[row * axis_points + point];
      count += areas[row] > 0.0;
    }
  } else {
    for (int row = 0; row < rows; row++) {
      const int points = (int)(starts[row + 1] - starts[row]);
      if (areas[row] > 0.0 && reaches(mz + mz_starts[row], points, axis[point])) {
        sum += interpolate(values + starts[row], mz + mz_starts[row], points, axis[point]);
        count++;
      }
    }
  }
  totals[point] = sum;
  totals[axis_points + point] = count;
}

// A feature is the tallest peak from `lower` up to `upper`, or else the spectrum at its centre.
extern "C" __global__ void read_features(const float* values, const long long* starts,
                                         const double* mz, const long long* mz_starts,
                                         const double* peak_mz, const float* heights,
                                         const long long* peak_starts, const double* centres,
                                         const double* lower, const double* upper, int features,
                                         double* matrix) {
  const int row = blockIdx.x, points = (int)(starts[row + 1] - starts[row]);
  const int peaks = (int)(peak_starts[row + 1] - peak_starts[row]);
  mz += mz_starts[row];
  peak_mz += peak_starts[row];
  heights += peak_starts[row];
  for (int feature = threadIdx.x; feature < features; feature += blockDim.x) {
    float tallest = 0.0f;
    for (int peak = first_at_or_above(peak_mz, peaks, lower[feature]);
         peak < peaks && peak_mz[peak] < upper[feature]; peak++) {
      tallest = fmaxf(tallest, heights[peak]);
    }
    double value = tallest;
    if (tallest == 0.0f && reaches(mz, points, centres[feature])) {
      value = interpolate(values + starts[row], mz, points, centres[feature]);
    }
    matrix[(long long)row * features + feature] = value;
  }
}

// Twice the area under the line from `edge` up to the point `right`, the first at or above it.
__device__ double doubled_sliver(const float* values, const double* mz, int right, double edge) {
  const double gap = mz[right] - edge;
  if (gap == 0.0) return 0.0;
  const double high = values[right], low = values[right - 1];
  return gap * (2.0 * high + (low - high) * (gap / (mz[right] - mz[right - 1])));
}

// One thread for each bin of each row: the mean of the line through the points, or 0 off the axis.
extern "C" __global__ void average_into_bins(const float* __restrict__ values,
                                             const long long* starts,
                                             const double* __restrict__ mz,
                                             const long long* mz_starts, int rows,
                                             const double* __restrict__ edges, int bins,
                                             float* __restrict__ binned) {
  const long long cell = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= (long long)rows * bins) return;
  const int row = (int)(cell / bins), bin = (int)(cell % bins);
  const int points = (int)(starts[row + 1] - starts[row]);
  values += starts[row];
  mz += mz_starts[row];
  float mean = 0.0f;
  if (points > 1) {
    const double lower = edges[bin] > mz[0] ? edges[bin] : mz[0];
    const double upper = edges[bin + 1] < mz[points - 1] ? edges[bin + 1] : mz[points - 1];
    if (lower < upper) {
      int right = first_at_or_above(mz, points, lower);
      double area = doubled_sliver(values, mz, right, lower);
      for (; mz[right] < upper; right++) {
        area += ((double)values[right] + (double)values[right + 1]) * (mz[right + 1] - mz[right]);
      }
      area -= doubled_sliver(values, mz, right, upper);
      mean = (float)(area / (2.0 * (upper - lower)));
    }
  }
  binned[cell] = mean;
}
