// Breadth-first search in which every block visits the same number of edges, however unequal the vertices' degrees.
//
//     nvcc examples/corank_bfs.cu -o bfs && ./bfs

#include <algorithm>
#include <queue>
#include <random>

#include "../include/corank/corank.cuh"
#include "corank_example.cuh"

constexpr int unreached = -1;

// The edges from vertex v lead to targets[first_edges[v]], ..., targets[first_edges[v + 1] - 1].
struct graph {
  std::vector<int> first_edges;
  std::vector<int> targets;

  int vertices() const { return static_cast<int>(first_edges.size()) - 1; }
};

// Appends each vertex that it reaches first to the queue, with its degree.
struct follow_edge {
  __device__ void operator()(std::int64_t, std::int64_t place_in_frontier, std::int64_t edge) const {
    const int target = targets[first_edges[frontier[place_in_frontier]] + edge];
    if (atomicCAS(&distances[target], unreached, distance) != unreached) return;
    const int place = atomicAdd(queue_length, 1);
    queue[place] = target;
    degrees[place] = first_edges[target + 1] - first_edges[target];
  }

  const int* first_edges;
  const int* targets;
  const int* frontier;
  int distance;
  int* distances;
  int* queue;
  int* degrees;
  int* queue_length;
};

std::vector<int> distances_on_device(const graph& edges) {
  const auto starting_with = [&](int first, int others) {
    std::vector<int> items(edges.vertices(), others);
    items[0] = first;
    return device_array<int>(items);
  };
  const device_array<int> first_edges(edges.first_edges), targets(edges.targets);
  const auto distances = starting_with(0, unreached);
  const auto queue = starting_with(0, 0);
  const auto degrees = starting_with(edges.first_edges[1], 0);
  const device_array<int> offsets{std::vector<int>(edges.vertices() + 1)}, queue_length{std::vector<int>{1}};
  const corank::execution where = corank::on(nullptr);

  // The frontier is queue[first, last). Its edges are a segment for each vertex.
  for (int distance = 1, first = 0, last = 1; first < last; ++distance, first = last, last = queue_length.at(0)) {
    int* const offsets_end =
        corank::inclusive_scan(where, degrees.begin() + first, degrees.begin() + last, offsets.begin() + 1);
    corank::for_each_in_segments(where, offsets.begin(), offsets_end, offsets.at(last - first),
                                 follow_edge{first_edges.begin(), targets.begin(), queue.begin() + first, distance,
                                             distances.begin(), queue.begin(), degrees.begin(), queue_length.begin()});
  }
  return distances.to_host();
}

std::vector<int> distances_on_host(const graph& edges) {
  std::vector<int> distances(edges.vertices(), unreached);
  distances[0] = 0;
  for (std::queue<int> queue({0}); !queue.empty(); queue.pop()) {
    const int vertex = queue.front();
    for (int edge = edges.first_edges[vertex]; edge < edges.first_edges[vertex + 1]; ++edge) {
      const int target = edges.targets[edge];
      if (distances[target] != unreached) continue;
      distances[target] = distances[vertex] + 1;
      queue.push(target);
    }
  }
  return distances;
}

// Most vertices have an edge or two, and a few have thousands.
graph power_law_graph(int vertices) {
  std::mt19937 random(1);
  graph edges{{0}, {}};
  for (int vertex = 0; vertex < vertices; ++vertex) {
    const unsigned degree = 10'000 / (1 + random() % 10'000);
    for (unsigned edge = 0; edge < degree; ++edge) edges.targets.push_back(static_cast<int>(random() % vertices));
    edges.first_edges.push_back(static_cast<int>(edges.targets.size()));
  }
  return edges;
}

int main() {
  return run_example([] {
    const graph edges = power_law_graph(20'000);
    const std::vector<int> distances = distances_on_device(edges);
    std::printf("Of %d vertices with %zu edges, the farthest is %d steps from the first: ", edges.vertices(),
                edges.targets.size(), *std::max_element(distances.begin(), distances.end()));
    return distances == distances_on_host(edges);
  });
}
