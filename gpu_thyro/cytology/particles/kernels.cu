// Particles' tallies on CUDA, from cuCIM's labels. The CPU's twins are cpu.py and outlines.py, and
// measurements.py names the columns.
//
// Particle p has the label p + 1. The rows of all boxes are numbered together: p's begin at
// row_starts[p]. A row's extent is its first column, and the column after its last.

constexpr int LEVELS = 256;
constexpr int GREY_COLUMNS = 9, MOMENT_COLUMNS = 5, OUTLINE_COLUMNS = 6;

extern "C" __global__ void foreground(const unsigned char* __restrict__ green, int pixels,
                                      int threshold, bool* __restrict__ mask) {
  for (int pixel = blockIdx.x * blockDim.x + threadIdx.x; pixel < pixels;
       pixel += gridDim.x * blockDim.x) {
    mask[pixel] = green[pixel] <= threshold;
  }
}

// Widens each label's box, which must start inside out. Only a corner pixel can be a box's extreme.
extern "C" __global__ void find_boxes(const int* __restrict__ labels, int pixels, int width,
                                      int* boxes) {
  for (int pixel = blockIdx.x * blockDim.x + threadIdx.x; pixel < pixels;
       pixel += gridDim.x * blockDim.x) {
    const int label = labels[pixel];
    if (!label) continue;
    const int x = pixel % width, y = pixel / width;
    int* box = boxes + 4 * (label - 1);
    if ((x == 0 || labels[pixel - 1] != label) && (y == 0 || labels[pixel - width] != label)) {
      atomicMin(box, y);
      atomicMin(box + 1, x);
    }
    if ((x == width - 1 || labels[pixel + 1] != label) &&
        (pixel >= pixels - width || labels[pixel + width] != label)) {
      atomicMax(box + 2, y + 1);
      atomicMax(box + 3, x + 1);
    }
  }
}

// The mode is the lowest among ties, and the median the upper of two middles.
__device__ void summarise(const int* histogram, long long* out) {
  int area = 0, tallest = 0, seen = 0;
  long long sums[5] = {0, 0, 0, 0, 0};
  for (int level = 0; level < LEVELS; level++) area += histogram[level];
  for (int level = 0; level < LEVELS; level++) {
    const int pixels = histogram[level];
    if (pixels == 0) continue;
    if (pixels > tallest) out[5] = level;
    if (seen == 0) out[6] = level;
    out[7] = level;
    if (seen <= area / 2) out[8] = level;
    tallest = max(tallest, pixels);
    seen += pixels;
    long long term = pixels;
    for (int power = 0; power < 5; power++, term *= level) sums[power] += term;
  }
  for (int power = 0; power < 5; power++) out[power] = sums[power];
}

// One block per particle, over its box. All sums are whole numbers, so their order is no matter.
extern "C" __global__ void tally_pixels(const unsigned char* __restrict__ green,
                                        const int* __restrict__ labels, int width,
                                        const long long* boxes, const long long* row_starts,
                                        int* lefts, int* rights, long long* greys,
                                        long long* moments) {
  __shared__ int histogram[LEVELS];
  __shared__ unsigned long long sums[MOMENT_COLUMNS];
  const int particle = blockIdx.x;
  const long long* box = boxes + 4 * particle;
  const int top = (int)box[0], left = (int)box[1], rows = (int)box[2] - top, columns = (int)box[3] - left;
  lefts += row_starts[particle];
  rights += row_starts[particle];
  for (int level = threadIdx.x; level < LEVELS; level += blockDim.x) histogram[level] = 0;
  if (threadIdx.x < MOMENT_COLUMNS) sums[threadIdx.x] = 0;
  for (int y = threadIdx.x; y < rows; y += blockDim.x) {
    lefts[y] = width;
    rights[y] = 0;
  }
  __syncthreads();

  unsigned long long of_thread[MOMENT_COLUMNS] = {0, 0, 0, 0, 0};
  for (int cell = threadIdx.x; cell < rows * columns; cell += blockDim.x) {
    const int x = cell % columns, y = cell / columns, pixel = (top + y) * width + left + x;
    if (labels[pixel] != particle + 1) continue;
    atomicAdd(&histogram[green[pixel]], 1);
    if (x == 0 || labels[pixel - 1] != particle + 1) atomicMin(&lefts[y], left + x);
    if (x == columns - 1 || labels[pixel + 1] != particle + 1) atomicMax(&rights[y], left + x + 1);
    of_thread[0] += x;
    of_thread[1] += y;
    of_thread[2] += (long long)x * x;
    of_thread[3] += (long long)y * y;
    of_thread[4] += (long long)x * y;
  }
  for (int column = 0; column < MOMENT_COLUMNS; column++) {
    if (of_thread[column]) atomicAdd(&sums[column], of_thread[column]);
  }
  __syncthreads();

  if (threadIdx.x < MOMENT_COLUMNS) {
    moments[(long long)particle * MOMENT_COLUMNS + threadIdx.x] = (long long)sums[threadIdx.x];
  }
  if (threadIdx.x == 0) summarise(histogram, greys + (long long)particle * GREY_COLUMNS);
}

// Clockwise from the end of the first run. A staircase of single steps has one corner per step.
// The points that it passes are written to `path`, unless that is null.
__device__ void trace(const int* labels, int width, int height, int x, int y, int* path, double* out) {
  const int label = labels[y * width + x];
  const auto is_set = [&](int column, int row) {
    return column >= 0 && column < width && row >= 0 && row < height &&
           labels[row * width + column] == label;
  };
  while (is_set(x, y)) x++;
  y++;
  const int start_x = x, start_y = y;
  int step_x = 0, step_y = 1, length = 0, corners = 0, straight = 0;
  bool was_corner = false;
  do {
    if (path) {
      path[2 * length] = x;
      path[2 * length + 1] = y;
    }
    const bool outer = is_set(x + (step_x + step_y - 1) / 2, y + (step_y - step_x - 1) / 2);
    const bool inner = is_set(x + (step_x - step_y - 1) / 2, y + (step_y + step_x - 1) / 2);
    if (outer || !inner) {
      const int turned_x = outer ? step_y : -step_y;
      step_y = outer ? -step_x : step_x;
      step_x = turned_x;
      was_corner = straight > 1 || !was_corner;
      corners += was_corner;
      straight = 0;
    }
    x += step_x;
    y += step_y;
    length++;
    straight++;
  } while (x != start_x || y != start_y || step_y != 1);
  out[0] = length;
  out[1] = corners;
}

struct Point {
  int x, y;
};

__device__ inline long long cross(Point origin, Point towards, Point other) {
  return (long long)(towards.x - origin.x) * (other.y - origin.y) -
         (long long)(towards.y - origin.y) * (other.x - origin.x);
}

__device__ inline long long squared_distance(Point first, Point second) {
  const long long across = first.x - second.x, down = first.y - second.y;
  return across * across + down * down;
}

// Down the right side and up the left: the points come in order, so one stack finds the hull.
__device__ void hull_measures(const int* lefts, const int* rights, int rows, Point* hull, double* out) {
  int count = 0;
  for (int place = 0; place < 2 * rows + 2; place++) {
    const bool is_right = place <= rows;
    const int y = is_right ? place : 2 * rows + 1 - place;
    const int above = max(y - 1, 0), below = min(y, rows - 1);
    const Point next = {is_right ? max(rights[above], rights[below]) : min(lefts[above], lefts[below]), y};
    while (count >= 2 && cross(hull[count - 2], hull[count - 1], next) <= 0) count--;
    hull[count++] = next;
  }
  long long twice_area = 0, longest = 0;
  double narrowest = 1e300;
  for (int edge = 0; edge < count; edge++) {
    const Point first = hull[edge], second = hull[(edge + 1) % count];
    twice_area += cross(hull[0], first, second);
    long long farthest = 0;
    for (int other = 0; other < count; other++) {
      farthest = max(farthest, cross(first, second, hull[other]));
      longest = max(longest, squared_distance(first, hull[other]));
    }
    narrowest = fmin(narrowest, farthest / sqrt((double)squared_distance(first, second)));
  }
  out[0] = twice_area / 2.0;
  out[1] = sqrt((double)longest);
  out[2] = narrowest;
}

// One thread per particle. `scratch` has room for two points per row of a box, and two more.
// Once the outlines' lengths are known, a launch that `writes_paths` gives their points too.
extern "C" __global__ void tally_outlines(const int* labels, int width, int height, int particles,
                                          const long long* boxes, const long long* row_starts,
                                          const int* lefts, const int* rights, int* scratch,
                                          double* outlines, bool writes_paths,
                                          const long long* path_starts, int* paths) {
  const int particle = blockIdx.x * blockDim.x + threadIdx.x;
  if (particle >= particles) return;
  const long long first_row = row_starts[particle];
  const int rows = (int)(row_starts[particle + 1] - first_row);
  double* out = outlines + (long long)particle * OUTLINE_COLUMNS;
  out[0] = lefts[first_row];
  int* path = writes_paths ? paths + 2 * path_starts[particle] : nullptr;
  trace(labels, width, height, lefts[first_row], (int)boxes[4 * particle], path, out + 1);
  if (writes_paths) return;
  Point* hull = reinterpret_cast<Point*>(scratch) + 2 * (first_row + particle);
  hull_measures(lefts + first_row, rights + first_row, rows, hull, out + 3);
}
