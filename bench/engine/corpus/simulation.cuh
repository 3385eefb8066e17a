// Stencils, particles, graphs and finance, in the manner of Rodinia, Parboil and SHOC.
#pragma once

#include "dialect.cuh"

// Two steps of heat flow at once, so tiles of 16 by 16 overlap by 4.
KERNEL hotspot(FLOATS) {
  __shared__ float heat[16][16];
  __shared__ float next[16][16];
  const int x = threadIdx.x, y = threadIdx.y, left = 12 * (int)blockIdx.x - 2, top = 12 * (int)blockIdx.y - 2;
  const int i = (top + y) * n + left + x;
  const int least_x = max(-left, 0), most_x = min(n - 1 - left, 15), least_y = max(-top, 0),
            most_y = min(n - 1 - top, 15);
  const bool inside = x >= least_x && x <= most_x && y >= least_y && y <= most_y;
  const int west = max(x - 1, least_x), east = min(x + 1, most_x), north = max(y - 1, least_y),
            south = min(y + 1, most_y);
  if (inside) heat[y][x] = a[i];
  __syncthreads();
  bool computed = false;
  for (int step = 0; step < 2; ++step) {
    computed = inside && x > step && x < 15 - step && y > step && y < 15 - step;
    if (computed)
      next[y][x] = heat[y][x] + 0.125f * (b[i] + heat[north][x] + heat[south][x] + heat[y][west] + heat[y][east]);
    __syncthreads();
    if (computed) heat[y][x] = next[y][x];
    __syncthreads();
  }
  if (computed) out[i] = next[y][x];
}

// The cheapest way down 16 rows of n columns, in tiles that overlap by 32.
KERNEL pathfinder(PARAMETERS(int, int, int)) {
  __shared__ int previous[256];
  const int t = threadIdx.x, left = 224 * (int)blockIdx.x - 16, x = left + t;
  const int least = max(-left, 0), most = min(n - 1 - left, 255);
  const int west = max(t - 1, least), east = min(t + 1, most);
  const bool inside = t >= least && t <= most;
  int cost = previous[t] = inside ? b[x] : 0;
  for (int row = 0; row < 16; ++row) {
    __syncthreads();
    if (inside && t > row && t < 255 - row)
      cost = min(min(previous[west], previous[t]), previous[east]) + a[row * n + x];
    __syncthreads();
    previous[t] = cost;
  }
  if (inside && t >= 16 && t < 240) out[x] = cost;
}

// The coefficients of speckle-reducing diffusion.
KERNEL srad(FLOATS) {
  const int i = GLOBAL_X, row = i % n, column = i / n;
  const float centre = a[i] + 1.0f;
  const float north = a[max(row - 1, 0) + n * column] - centre, south = a[min(row + 1, n - 1) + n * column] - centre;
  const float west = a[row + n * max(column - 1, 0)] - centre, east = a[row + n * min(column + 1, n - 1)] - centre;
  const float gradient = (north * north + south * south + west * west + east * east) / (centre * centre);
  const float laplacian = (north + south + west + east) / centre, spread = 2.5f + 0.25f * laplacian;
  const float variation = (0.5f * gradient - 0.0625f * laplacian * laplacian) / (spread * spread);
  out[i] = fminf(fmaxf(1.0f / (1.0f + (variation - 0.1f) / 0.11f), 0.0f), 1.0f);
}

// Each of n points has 16 features side by side, and finds the nearest of 8 centres.
KERNEL kmeans(PARAMETERS(float, float, int)) {
  const int point = GLOBAL_X;
  if (point >= n) return;
  float least = 1e30f;
  int nearest = 0;
  for (int centre = 0; centre < 8; ++centre) {
    float distance = 0.0f;
    for (int f = 0; f < 16; ++f) {
      const float difference = a[point * 16 + f] - b[centre * 16 + f];
      distance += difference * difference;
    }
    if (distance < least) {
      least = distance;
      nearest = centre;
    }
  }
  out[point] = nearest;
}

KERNEL distances(PARAMETERS(float2, float, float)) {
  const int i = GLOBAL_X;
  if (i < n) out[i] = sqrtf((a[i].x - b[0]) * (a[i].x - b[0]) + (a[i].y - b[1]) * (a[i].y - b[1]));
}

// One level of a breadth-first search. `b` has n + 1 starts of edges, and then their ends; `a` has the levels.
KERNEL bfs_level(PARAMETERS(int, int, int)) {
  const int node = GLOBAL_X;
  if (node >= n || a[node] != 1) return;
  for (int edge = b[node]; edge < b[node + 1]; ++edge) {
    const int neighbour = b[n + 1 + edge];
    if (a[neighbour] > 1) out[neighbour] = 2;
  }
}

// Tiles of an alignment, each by anti-diagonals in a block of 16.
KERNEL align_tiles(PARAMETERS(int, int, int)) {
  __shared__ int cells[17][17];
  __shared__ int scores[16][16];
  const int x = threadIdx.x, corner = blockIdx.y * 16 * n + blockIdx.x * 16;
  for (int y = 0; y < 16; ++y) scores[y][x] = a[corner + y * n + x];
  cells[0][x + 1] = b[corner + x];
  cells[x + 1][0] = b[corner + x * n];
  if (x == 0) cells[0][0] = 0;
  __syncthreads();
  for (int diagonal = 0; diagonal < 31; ++diagonal) {
    const int y = diagonal - x;
    if (y >= 0 && y < 16)
      cells[y + 1][x + 1] = max(cells[y][x] + scores[y][x], max(cells[y][x + 1], cells[y + 1][x]) - 3);
    __syncthreads();
  }
  for (int y = 0; y < 16; ++y) out[corner + y * n + x] = cells[y + 1][x + 1];
}

__device__ static float normal_distribution(float d) {
  const float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
  const float series = k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.8212560f + k * 1.3302744f))));
  const float tail = 0.39894228f * expf(-0.5f * d * d) * series;
  return d > 0.0f ? 1.0f - tail : tail;
}

KERNEL black_scholes(FLOATS) {
  const int i = GLOBAL_X;
  if (i >= n) return;
  const float price = a[i] + 5.0f, strike = b[i] + 5.0f, years = 0.25f + 0.5f * b[i], root = sqrtf(years);
  const float d = (logf(price / strike) + 0.065f * years) / (0.3f * root);
  out[i] = price * normal_distribution(d) - strike * expf(-0.02f * years) * normal_distribution(d - 0.3f * root);
}

KERNEL mandelbrot(FLOATS) {
  const int column = GLOBAL_X, row = GLOBAL_Y;
  const float real = 3.0f * column / n - 2.0f, imaginary = 3.0f * row / n - 1.5f;
  float x = 0.0f, y = 0.0f;
  int steps = 0;
  for (; steps < 48 && x * x + y * y < 4.0f; ++steps) {
    const float next = x * x - y * y + real;
    y = 2.0f * x * y + imaginary;
    x = next;
  }
  out[row * n + column] = steps;
}

KERNEL monte_carlo(FLOATS) {
  unsigned long state = GLOBAL_X * 0x9e3779b97f4a7c15UL + 1;
  int hits = 0;
  for (int i = 0; i < n; ++i) {
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    const float x = (unsigned)(state >> 54) / 1024.0f, y = ((unsigned)(state >> 40) & 1023) / 1024.0f;
    if (x * x + y * y <= 1.0f) ++hits;
  }
  out[GLOBAL_X] = hits;
}

// `b` lists 32 neighbours of each of n atoms.
KERNEL lennard_jones(PARAMETERS(float4, int, float4)) {
  const int i = GLOBAL_X;
  const float4 own = a[i];
  float4 force = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
  for (int j = 0; j < 32; ++j) {
    const float4 other = a[b[j * n + i] % n];
    const float x = own.x - other.x, y = own.y - other.y, z = own.z - other.z, square = x * x + y * y + z * z + 1.0f;
    if (square < 150.0f) {
      const float inverse = 1.0f / square, sixth = inverse * inverse * inverse;
      const float strength = inverse * sixth * (1.5f * sixth - 2.0f);
      force.x += x * strength;
      force.y += y * strength;
      force.z += z * strength;
    }
  }
  out[i] = force;
}

// Seven points in a cube of side n, in blocks of 8 by 8 by 4.
KERNEL stencil_3d(FLOATS) {
  const int x = GLOBAL_X, y = GLOBAL_Y, z = GLOBAL_Z, i = (z * n + y) * n + x;
  if (x > 0 && y > 0 && z > 0 && x < n - 1 && y < n - 1 && z < n - 1)
    out[i] = 0.25f * a[i] + 0.125f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - n * n] + a[i + n * n]);
}

// Nine directions, each with a plane of n by n that wraps around.
KERNEL lattice_boltzmann(FLOATS) {
  const int x = GLOBAL_X, y = GLOBAL_Y;
  float f[9], density = 1.0f, u = 0.0f, v = 0.0f;
  for (int d = 0; d < 9; ++d) {
    f[d] = a[(d * n + (y + n + 1 - d / 3) % n) * n + (x + n + 1 - d % 3) % n];
    density += f[d];
    u += f[d] * (d % 3 - 1);
    v += f[d] * (int)(d / 3 - 1);
  }
  u /= density;
  v /= density;
  for (int d = 0; d < 9; ++d) {
    const float along = u * (d % 3 - 1) + v * (int)(d / 3 - 1), weight = d == 4 ? 0.444f : d % 2 == 1 ? 0.111f : 0.028f;
    const float settled = weight * density * (1.0f + 3.0f * along + 4.5f * along * along - 1.5f * (u * u + v * v));
    out[(d * n + y) * n + x] = f[d] + 0.6f * (settled - f[d]);
  }
}

KERNEL tiled_n_body(PARAMETERS(float4, float, float4)) {
  __shared__ float4 bodies[128];
  const float4 own = a[GLOBAL_X];
  float4 pull = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
  for (int start = 0; start < n; start += 128) {
    bodies[threadIdx.x] = a[start + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < 128; ++j) {
      const float x = bodies[j].x - own.x, y = bodies[j].y - own.y, z = bodies[j].z - own.z;
      const float inverse = rsqrtf(x * x + y * y + z * z + 0.5f), strength = bodies[j].w * inverse * inverse * inverse;
      pull.x += x * strength;
      pull.y += y * strength;
      pull.z += z * strength;
    }
    __syncthreads();
  }
  out[GLOBAL_X] = pull;
}

// The step of Floyd and Warshall through node 7.
KERNEL shortest_paths(PARAMETERS(int, int, int)) {
  const int to = GLOBAL_X, from = GLOBAL_Y;
  const int detour = a[from * n + 7] + a[7 * n + to];
  if (detour < a[from * n + to]) out[from * n + to] = detour;
}

KERNEL jacobi_in_double(PARAMETERS(double, double, double)) {
  const size_t x = GLOBAL_X, y = GLOBAL_Y, i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) out[i] = 0.25 * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n] - b[i]);
}
