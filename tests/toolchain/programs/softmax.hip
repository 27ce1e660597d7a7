// Modern C++ on the host, with the standard headers first, and kernels that only a launch instantiates.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <limits>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <hip/hip_runtime.h>

using namespace std;

inline void check(hipError_t status) {
    if (status != hipSuccess) throw runtime_error(string("HIP: ") + hipGetErrorName(status));
}

template <typename T, typename Op>
__device__ __forceinline__ T warp_reduce(T value, Op op) {
    for (int offset = warpSize / 2; offset > 0; offset >>= 1) value = op(value, __shfl_xor(value, offset));
    return value;
}

template <typename T, int BLOCK, typename Op>
__device__ T block_reduce(T value, Op op) {
    __shared__ T partial[BLOCK / 32];
    value = warp_reduce(value, op);
    if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = value;
    __syncthreads();
    value = partial[0];
    for (int i = 1; i < BLOCK / warpSize; ++i) value = op(value, partial[i]);
    return value;
}

template <typename T, int BLOCK>
__global__ void __launch_bounds__(BLOCK) softmax(const T* x, T* y, int cols) {
    x += size_t(blockIdx.x) * cols;
    y += size_t(blockIdx.x) * cols;
    T top = -numeric_limits<T>::infinity(), sum = 0;
    for (auto i = threadIdx.x; i < cols; i += BLOCK) top = max(top, x[i]);
    top = block_reduce<T, BLOCK>(top, [](T a, T b) { return std::max(a, b); });
    for (auto i = threadIdx.x; i < cols; i += BLOCK) sum += std::exp(x[i] - top);
    sum = block_reduce<T, BLOCK>(sum, [](T a, T b) { return a + b; });
    for (auto i = threadIdx.x; i < cols; i += BLOCK) y[i] = exp(x[i] - top) / sum;
}

template <typename T>
void run(int rows, int cols) {
    vector<T> x(rows * cols), y(x.size());
    mt19937 rng(1);
    generate(x.begin(), x.end(), [&] { return normal_distribution<T>()(rng); });
    T* raw;
    check(hipMalloc(&raw, 2 * x.size() * sizeof(T)));
    unique_ptr<T, decltype(&hipFree)> memory(raw, hipFree);
    check(hipMemcpy(raw, x.data(), x.size() * sizeof(T), hipMemcpyHostToDevice));
    auto begin = chrono::steady_clock::now();
    softmax<T, 128><<<rows, 128, 0, hipStreamDefault>>>(raw, raw + x.size(), cols);
    check(hipDeviceSynchronize());
    chrono::duration<double> took = chrono::steady_clock::now() - begin;
    check(hipMemcpy(y.data(), raw + x.size(), y.size() * sizeof(T), hipMemcpyDeviceToHost));
    cout << setprecision(3) << took.count() << " s, " << abs(accumulate(y.begin(), y.end(), 0.0) - rows) << endl;
    cout << pow(2, 3) + sqrt(2) + std::fabs(-1.0f) + max(1, 2) + min<size_t>(rows, x.size()) << isnan(y[0]) << '\n';
}

int main() {
    run<float>(4, 300);
    run<double>(4, 300);
}
