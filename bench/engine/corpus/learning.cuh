// The layers of neural networks, in the manner of llm.c, ggml and Caffe. Rows have n channels.
#pragma once

#include "dialect.cuh"

KERNEL gelu(FLOATS) {
  const int i = GLOBAL_X;
  if (i >= n) return;
  const float x = a[i] * 0.25f - 2.0f;
  out[i] = 0.5f * x * (1.0f + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
}

KERNEL layernorm_by_threads(FLOATS) {
  GLOBAL const float* x = a + GLOBAL_X * n;
  float mean = 0.0f, variance = 0.0f;
  for (int i = 0; i < n; ++i) mean += x[i];
  mean /= n;
  for (int i = 0; i < n; ++i) variance += (x[i] - mean) * (x[i] - mean);
  const float scale = 1.0f / sqrtf(variance / n + 1e-5f);
  GLOBAL float* y = out + GLOBAL_X * n;
  for (int i = 0; i < n; ++i) y[i] = scale * (x[i] - mean) * b[i] + b[n + i];
}

WARP_KERNEL layernorm_by_warps(FLOATS) {
  const int lane = threadIdx.x % 32, row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  GLOBAL const float* x = a + row * n;
  float sum = 0.0f, squares = 0.0f;
  for (int i = lane; i < n; i += 32) sum += x[i];
  const float mean = warp_sum(sum) / n;
  for (int i = lane; i < n; i += 32) squares += (x[i] - mean) * (x[i] - mean);
  const float scale = rsqrtf(warp_sum(squares) / n + 1e-5f);
  for (int i = lane; i < n; i += 32) out[row * n + i] = scale * (x[i] - mean) * b[i] + b[n + i];
}

WARP_KERNEL rms_norm(FLOATS) {
  __shared__ float sums[32];
  const int t = threadIdx.x, lane = t % 32;
  a += (size_t)blockIdx.x * n;
  out += (size_t)blockIdx.x * n;
  float sum = 0.0f;
  for (int i = t; i < n; i += blockDim.x) sum += a[i] * a[i];
  sum = warp_sum(sum);
  if (lane == 0) sums[t / 32] = sum;
  __syncthreads();
  const float scale = rsqrtf(warp_sum(lane < blockDim.x / 32 ? sums[lane] : 0.0f) / n + 1e-6f);
  for (int i = t; i < n; i += blockDim.x) out[i] = scale * a[i];
}

KERNEL softmax_by_blocks(FLOATS) {
  __shared__ float partial[128];
  const int t = threadIdx.x, start = blockIdx.x * n;
  float top = -1e30f, sum = 0.0f;
  for (int i = t; i < n; i += blockDim.x) top = fmaxf(top, a[start + i]);
  partial[t] = top;
  for (int stride = blockDim.x / 2; stride >= 1; stride /= 2) {
    __syncthreads();
    if (t < stride) partial[t] = fmaxf(partial[t], partial[t + stride]);
  }
  __syncthreads();
  top = partial[0];
  __syncthreads();
  for (int i = t; i < n; i += blockDim.x) sum += out[start + i] = expf(a[start + i] - top);
  partial[t] = sum;
  for (int stride = blockDim.x / 2; stride >= 1; stride /= 2) {
    __syncthreads();
    if (t < stride) partial[t] += partial[t + stride];
  }
  __syncthreads();
  for (int i = t; i < n; i += blockDim.x) out[start + i] /= partial[0];
}

// `b` has the tokens, and `a` the embeddings of tokens and of positions.
KERNEL embed(PARAMETERS(float, int, float)) {
  const int i = GLOBAL_X, token = i / n, channel = i % n, position = token % (n / 3);
  out[i] = a[b[token] * n + channel] + a[position * n + channel];
}

// From (batch, token, head, channel) to (batch, head, token, channel), with heads of n channels.
KERNEL permute_heads(FLOATS) {
  const int i = GLOBAL_X, heads = n / 8, tokens = n * 4;
  const int batch = i / (heads * tokens * n), in_batch = i % (heads * tokens * n);
  const int head = in_batch / (tokens * n), in_head = in_batch % (tokens * n);
  out[i] = a[((batch * tokens + in_head / n) * heads + head) * n + in_head % n];
}

// `out` has the parameters, and then both moments.
KERNEL adamw(FLOATS) {
  const int i = GLOBAL_X;
  if (i >= n) return;
  const float gradient = a[i];
  const float first = out[n + i] = 0.9f * out[n + i] + 0.1f * gradient;
  const float second = out[2 * n + i] = 0.999f * out[2 * n + i] + 0.001f * gradient * gradient;
  out[i] = b[i] - 0.01f * (first / 0.19f / (sqrtf(second / 0.002f) + 1e-8f) + 0.1f * b[i]);
}

KERNEL rope(FLOATS) {
  const int column = 2 * GLOBAL_X, row = GLOBAL_Y, i = row * n + column;
  if (column >= n) return;
  const float angle = (row % 64) * powf(0.93f, (column % 128) / 2.0f);
  const float cosine = cosf(angle), sine = sinf(angle), x = a[i], y = a[i + 1];
  out[i] = x * cosine - y * sine;
  out[i + 1] = x * sine + y * cosine;
}

// Groups of 32 weights of four bits, with a scale each.
KERNEL dequantize(PARAMETERS(uchar, float, float)) {
  const int i = 2 * GLOBAL_X;
  if (i >= n) return;
  const int group = i / 32, pair = i % 32 / 2, packed = a[group * 16 + pair];
  out[group * 32 + pair] = ((packed & 15) - 8) * b[group];
  out[group * 32 + pair + 16] = ((packed >> 4) - 8) * b[group];
}

// A warp for each row of n words.
WARP_KERNEL int8_matvec(PARAMETERS(int, int, float)) {
  const int row = GLOBAL_Y;
  float sum = 0.0f;
  for (int i = 2 * threadIdx.x; i < n; i += 64)
    sum += 0.125f * __dp4a(a[row * n + i + 1], b[i + 1], __dp4a(a[row * n + i], b[i], 0));
  sum = warp_sum(sum);
  if (threadIdx.x == 0) out[row] = sum;
}

// Patches of 3 by 3 from images of n by n.
KERNEL im2col(FLOATS) {
  const int i = GLOBAL_X, x = i % n, y = i / n % n, channel = i / n / n;
  GLOBAL float* column = out + (channel * 9 * n + y) * n + x;
  for (int v = y - 1; v <= y + 1; ++v) {
    for (int u = x - 1; u <= x + 1; ++u, column += n * n)
      *column = v >= 0 && u >= 0 && v < n && u < n ? a[(channel * n + v) * n + u] : 0.0f;
  }
}

KERNEL max_pool(FLOATS) {
  const int i = GLOBAL_X, x = i % (n / 2), y = i / (n / 2);
  float top = -1e30f;
  for (int v = 2 * y; v < min(2 * y + 3, n); ++v) {
    for (int u = 2 * x; u < min(2 * x + 3, n); ++u) top = fmaxf(top, a[v * n + u]);
  }
  out[i] = top;
}

// Eight channels in, and one out for each z.
KERNEL convolve_channels(FLOATS) {
  const int x = GLOBAL_X, y = GLOBAL_Y, filter = blockIdx.z;
  if (x >= n - 2 || y >= n - 2) return;
  float sum = 0.0f;
  for (int channel = 0; channel < 8; ++channel) {
    for (int v = 0; v < 3; ++v) {
      for (int u = 0; u < 3; ++u)
        sum += a[(channel * n + y + v) * n + x + u] * b[((filter * 8 + channel) * 3 + v) * 3 + u];
    }
  }
  out[(filter * n + y) * n + x] = sum;
}

KERNEL bias_relu(PARAMETERS(float4, float4, float4)) {
  const int i = GLOBAL_X;
  const float4 x = a[i], bias = b[i % (n / 4)];
  out[i] = make_float4(fmaxf(x.x - bias.x, 0.0f), fmaxf(x.y - bias.y, 0.0f), fmaxf(x.z - bias.z, 0.0f),
                       fmaxf(x.w - bias.w, 0.0f));
}

// Causal, for n tokens and heads of 64 channels.
KERNEL attention_scores(FLOATS) {
  const int i = GLOBAL_X, key = i % n, query = i / n % n, head = i / (n * n);
  if (key > query) return;
  GLOBAL const float* q = a + (head * n + query) * 64;
  GLOBAL const float* k = b + (head * n + key) * 64;
  float sum = 0.0f;
  for (int c = 0; c < 64; ++c) sum += q[c] * k[c];
  out[i] = sum * 0.125f;
}

WARP_KERNEL quantize(PARAMETERS(float, float, char)) {
  const int i = GLOBAL_X;
  const float x = a[i], top = warp_max(fabsf(x));
  out[i] = (char)(top == 0.0f ? 0.0f : rintf(x * 127.0f / top));
  if (i % 32 == 0) ((GLOBAL float*)(out + n))[i / 32] = top;
}

KERNEL half_residual(PARAMETERS(half, half, half)) {
  const int i = GLOBAL_X;
  if (i < n) store_half(out, i, load_half(a, i) + 0.5f * load_half(b, i));
}
