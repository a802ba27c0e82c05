// The nucleus segmenter on CUDA. The CPU's twins are in cpu.py, and give the same bits. Only the
// convolutions differ from ONNX Runtime's, by the order in which they round.
//
// Planes are stored as (fields, channels, rows, columns). A field's maps begin with the logits of
// the nucleus, and go on with those of the core. A cell is one element of the array written.

// A fourth pixel would take `convolve` beyond 64 registers.
constexpr int GROUP = 8, PIXELS_PER_THREAD = 3;
constexpr int AREA = 0, SURE = 1, FIRST = 2, TALLIES = 3;

// Aligned, so that a group's weights come in two loads.
struct alignas(16) Group {
  float channel[GROUP];
};

// Dividing 64-bit numbers is slow, and 32 bits number all the cells of the largest field.
#define FOR_EACH_CELL(cells) \
  for (unsigned cell = blockIdx.x * blockDim.x + threadIdx.x; cell < (cells); cell += gridDim.x * blockDim.x)

extern "C" __global__ void resample(const unsigned char* __restrict__ rgb, int width, int rows,
                                    int columns, int taps, const int* row_pixels,
                                    const float* row_shares, const int* column_pixels,
                                    const float* column_shares, const float* input_of_level,
                                    float* __restrict__ planes) {
  const unsigned cells = rows * columns;
  FOR_EACH_CELL(cells) {
    const int row_taps = cell / columns * taps, column_taps = cell % columns * taps;
    float levels[3] = {0.5f, 0.5f, 0.5f};
#pragma unroll 1
    for (int across = column_taps; across < column_taps + taps; across++) {
      float line[3] = {0, 0, 0};
#pragma unroll 1
      for (int down = row_taps; down < row_taps + taps; down++) {
        const unsigned char* pixel = rgb + 3 * (row_pixels[down] * width + column_pixels[across]);
        for (int band = 0; band < 3; band++) line[band] += row_shares[down] * pixel[band];
      }
      for (int band = 0; band < 3; band++) levels[band] += column_shares[across] * line[band];
    }
    for (int band = 0; band < 3; band++) planes[band * cells + cell] = input_of_level[(int)levels[band]];
  }
}

// A thread sums one group of channels for a few pixels below one another. Neighbouring threads have
// neighbouring columns and all read the same weights, and neighbouring blocks read the same pixels.
extern "C" __global__ void convolve(const float* __restrict__ planes, int inputs, int height,
                                    int width, const float* __restrict__ weights, int side,
                                    int stride, int padding, bool is_rectified, int channels,
                                    float* __restrict__ out) {
  const int rows = height / stride, columns = width / stride, groups = (channels + GROUP - 1) / GROUP;
  const int stacks = (rows + PIXELS_PER_THREAD - 1) / PIXELS_PER_THREAD * columns;
  const int strips = (stacks + blockDim.x - 1) / blockDim.x;
  const int group = blockIdx.x % groups, field = blockIdx.x / groups / strips;
  const int stack = blockIdx.x / groups % strips * blockDim.x + threadIdx.x;
  if (stack >= stacks) return;
  const int top = stack / columns * PIXELS_PER_THREAD, column = stack % columns;
  const Group* next = reinterpret_cast<const Group*>(weights) + group * (1 + side * side * inputs);
  planes += (long long)field * inputs * height * width;

  Group sums[PIXELS_PER_THREAD];
  for (int pixel = 0; pixel < PIXELS_PER_THREAD; pixel++) sums[pixel] = *next;
#pragma unroll 1
  for (int tap = 0; tap < side * side; tap++) {
    const int y = top * stride + tap / side - padding, x = column * stride + tap % side - padding;
    const unsigned readable_rows = x >= 0 && x < width ? height : 0;
    int place = y * width + x;
#pragma unroll 1
    for (int input = 0; input < inputs; input++, place += height * width) {
      const Group factors = *++next;
      for (int pixel = 0; pixel < PIXELS_PER_THREAD; pixel++) {
        const bool is_inside = unsigned(y + pixel * stride) < readable_rows;
        const float value = is_inside ? planes[place + pixel * stride * width] : 0;
        for (int member = 0; member < GROUP; member++) {
          float& sum = sums[pixel].channel[member];
          sum = fmaf(value, factors.channel[member], sum);
        }
      }
    }
  }

  out += (((long long)field * channels + group * GROUP) * rows + top) * columns + column;
  for (int member = 0; member < GROUP; member++) {
    for (int pixel = 0; pixel < PIXELS_PER_THREAD; pixel++) {
      const float sum = sums[pixel].channel[member];
      if (group * GROUP + member < channels && top + pixel < rows) {
        out[(member * rows + pixel) * columns] = is_rectified && sum < 0 ? 0 : sum;
      }
    }
  }
}

// Every plane has an even number of rows, so all of them can be taken as one tall plane.
extern "C" __global__ void enlarge_and_add(const float* __restrict__ small, int width,
                                           long long cells, float* __restrict__ large) {
  FOR_EACH_CELL(cells) large[cell] += small[cell / width / 2 * (width / 2) + cell % width / 2];
}

extern "C" __global__ void cells_to_pixels(const float* __restrict__ planes, int rows, int columns,
                                           long long cells, float* __restrict__ maps) {
  FOR_EACH_CELL(cells) {
    const int x = cell % (2 * columns), y = cell / (2 * columns) % (2 * rows);
    const unsigned channel = cell / (4 * rows * columns) * 4 + 2 * (y % 2) + x % 2;
    maps[cell] = planes[(channel * rows + y / 2) * columns + x / 2];
  }
}

extern "C" __global__ void crop_and_mark_cores(const float* __restrict__ padded, int padded_rows,
                                               int padded_columns, int rows, int columns,
                                               float* __restrict__ maps, bool* is_core) {
  const unsigned cells = rows * columns;
  FOR_EACH_CELL(cells) {
    const unsigned place = cell / columns * padded_columns + cell % columns;
    const float nucleus = padded[place], core = padded[padded_rows * padded_columns + place];
    maps[cell] = nucleus;
    maps[cells + cell] = core;
    is_core[cell] = nucleus > 0 && core > 0;
  }
}

// The steps come nearest first, and their order settles ties as it does on the CPU.
extern "C" __global__ void nearest_cores(const float* __restrict__ maps,
                                         const int* __restrict__ cores, int rows, int columns,
                                         const int* steps, int step_count, int* __restrict__ nearest) {
  FOR_EACH_CELL((unsigned)rows * columns) {
    const int row = cell / columns, column = cell % columns;
    int core = 0;
    if (maps[cell] > 0) {
      for (int step = 0; step < step_count && !core; step++) {
        const int y = row + steps[3 * step], x = column + steps[3 * step + 1];
        if (y >= 0 && y < rows && x >= 0 && x < columns) core = cores[y * columns + x];
      }
    }
    nearest[cell] = core;
  }
}

extern "C" __global__ void tally(const float* __restrict__ maps, const int* __restrict__ pieces,
                                 int cells, float sure_logit, int* tallies) {
  FOR_EACH_CELL(cells) {
    if (!pieces[cell]) continue;
    int* of_piece = tallies + TALLIES * pieces[cell];
    atomicAdd(of_piece + AREA, 1);
    if (maps[cells + cell] > sure_logit) atomicAdd(of_piece + SURE, 1);
    atomicMin(of_piece + FIRST, (int)cell);
  }
}

extern "C" __global__ void draw(const float* __restrict__ maps, const int* __restrict__ pieces,
                                int columns, const int* numbers, int height, int width,
                                const int* row_pixels, const float* row_shares,
                                const int* column_pixels, const float* column_shares,
                                int* __restrict__ labels) {
  FOR_EACH_CELL((unsigned)height * width) {
    const int y = cell / width, x = cell % width;
    int around[4], label = 0;
    float shares[4], logit = 0, most = 0;
    for (int corner = 0; corner < 4; corner++) {
      const int down = 2 * y + (corner >> 1), across = 2 * x + (corner & 1);
      const int place = row_pixels[down] * columns + column_pixels[across];
      around[corner] = numbers[pieces[place]];
      shares[corner] = row_shares[down] * column_shares[across];
      logit += shares[corner] * maps[place];
    }
    for (int corner = 0; corner < 4; corner++) {
      float votes = 0;
      for (int other = 0; other < 4; other++) votes += around[other] == around[corner] ? shares[other] : 0;
      if (logit > 0 && around[corner] && votes > most) {
        label = around[corner];
        most = votes;
      }
    }
    labels[cell] = label;
  }
}
