// CUB's and Thrust's sorts, scans and reductions. It prints those that differ from the standard
// library's.
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <random>

template <typename Value>
void expect(const char* name, const thrust::device_vector<Value>& values,
            const std::vector<Value>& expected) {
  if (values != thrust::device_vector<Value>(expected)) printf("%s of %zu\n", name, values.size());
}

// It is called once for the size of its workspace, and once to work.
template <typename Call>
void with_workspace(Call call) {
  size_t size = 0;
  call(nullptr, size);
  call(thrust::device_vector<char>(size).data().get(), size);
}

int main() {
  std::mt19937 random(1);
  for (const int count : {1, 33, 5000, 300001}) {
    std::vector<int> values(count), expected(count);
    for (int& each : values) each = static_cast<int>(random() % 2001) - 1000;
    thrust::device_vector<int> in(values), out(count), sum(1);
    const int* from = in.data().get();

    with_workspace([&](void* room, size_t& size) {
      cub::DeviceReduce::Sum(room, size, from, sum.data().get(), count);
    });
    expect("CUB's sum", sum, {std::reduce(values.begin(), values.end())});
    expect<int>("Thrust's sum", sum, {thrust::reduce(in.begin(), in.end())});

    std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0);
    with_workspace([&](void* room, size_t& size) {
      cub::DeviceScan::ExclusiveSum(room, size, from, out.data().get(), count);
    });
    expect("CUB's scan", out, expected);
    std::inclusive_scan(values.begin(), values.end(), expected.begin());
    thrust::inclusive_scan(in.begin(), in.end(), out.begin());
    expect("Thrust's scan", out, expected);

    std::transform(values.begin(), values.end(), expected.begin(), std::negate<>());
    thrust::transform(in.begin(), in.end(), out.begin(), cuda::std::negate<int>());
    expect("Thrust's transform", out, expected);

    const auto by_size = [] __host__ __device__(int a, int b) { return abs(a) < abs(b); };
    std::stable_sort(values.begin(), values.end(), by_size);
    thrust::stable_sort(in.begin(), in.end(), by_size);
    expect("Thrust's merge sort", in, values);

    thrust::device_vector<double> wide(values.begin(), values.end());
    std::sort(values.begin(), values.end());
    with_workspace([&](void* room, size_t& size) {
      cub::DeviceRadixSort::SortKeys(room, size, from, out.data().get(), count);
    });
    expect("CUB's sort", out, values);
    thrust::sort(wide.begin(), wide.end());
    expect("Thrust's sort", wide, std::vector<double>(values.begin(), values.end()));

    out.erase(thrust::unique(out.begin(), out.end()), out.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
    expect("Thrust's unique", out, values);
  }
}
