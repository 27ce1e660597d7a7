// A HIP program as people write them. Its argument names the part to run, and it exits with 9 if a claim is false.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLAIM(truth) ((truth) ? (void)0 : (fprintf(stderr, "false at line %d: %s\n", __LINE__, #truth), exit(9)))
#define OK(call) CLAIM((call) == 0)
#define PART(name) if (!strcmp(argv[1], #name))

__device__ int calls = 100;
__constant__ int step;
__managed__ int shared_total = 5;

struct Job {
    char tag;
    int** rows;
    int count;
};

__global__ void add(int* x, int amount) {
    x[blockIdx.x * blockDim.x + threadIdx.x] += amount;  // adds
}
__global__ void count_calls() { calls += step, shared_total += step; }
__global__ void sum_rows(Job job, int* total) {
    *total = job.tag;
    for (int row = 0; row < job.count; ++row) *total += *job.rows[row];
}
__global__ void rotate_twice(int* a, int* b) {
    const unsigned next = (blockIdx.x + 1) % gridDim.x;
    for (int round = 0; round < 2; ++round) {
        b[blockIdx.x] = a[next];
        cooperative_groups::this_grid().sync();
        a[blockIdx.x] = b[blockIdx.x];
        cooperative_groups::this_grid().sync();
    }
}
__global__ void spin(int* x) {
    for (int round = 0; round < 1'000'000; ++round) x[blockIdx.x] = x[blockIdx.x] * 3 + __shfl_xor(round, 1);
}
__global__ void trap() { __builtin_trap(); }

int* ints(int count, int value) {
    int* x;
    OK(hipMalloc(&x, count * sizeof(int)));
    OK(hipMemsetD32(x, value, count));
    return x;
}
int at(const int* x) {
    int value;
    OK(hipMemcpy(&value, x, sizeof value, hipMemcpyDefault));
    return value;
}
void* add_up(void* amount) {
    int* x = ints(32, 0);
    for (int round = 0; round < 20; ++round) add<<<1, 32>>>(x, long(amount));
    CLAIM(at(x + 31) == 20 * long(amount));
    return nullptr;
}

void memory() {
    int *pinned, *managed, *mapped, own[64] = {1, 2, 3};
    OK(hipHostMalloc(&pinned, 128) || hipMallocManaged(&managed, 128) || hipHostRegister(own + 1, 128, 0));
    OK(hipHostGetDevicePointer((void**)&mapped, own + 1, 0));
    pinned[3] = 10, managed[3] = 20;
    for (int* x : {pinned, managed, own + 1, mapped, pinned}) add<<<1, 32>>>(x, 1);
    OK(hipDeviceSynchronize());
    CLAIM(pinned[3] == 12 && managed[3] == 21 && own[0] == 1 && own[2] == 5 && own[32] == 2 && own[33] == 0);

    int *rows[] = {ints(1, 7), pinned + 3, managed + 3}, *total = ints(1, 0);
    Job job = {3, (int**)ints(6, 0), 3};
    OK(hipMemcpy(job.rows, rows, sizeof rows, hipMemcpyHostToDevice));
    sum_rows<<<1, 1>>>(job, total);
    CLAIM(at(total) == 3 + 7 + 12 + 21);

    hipPointerAttribute_t found;
    CLAIM(!hipPointerGetAttributes(&found, total) && found.type == hipMemoryTypeDevice && found.devicePointer == total);
    CLAIM(!hipPointerGetAttributes(&found, pinned + 1) && found.type == hipMemoryTypeHost);
    CLAIM(!hipPointerGetAttributes(&found, managed) && found.isManaged && found.hostPointer == managed);
    CLAIM(!hipPointerGetAttributes(&found, &found) && found.type == hipMemoryTypeUnregistered);

    char box[2][3][4] = {{"abc", "def", "ghi"}, {"jkl", "mno", "pqr"}}, corner[2][3] = {};
    hipMemcpy3DParms copy = {};
    copy.srcPtr = make_hipPitchedPtr(box, 4, 4, 3), copy.extent = {4, 3, 2}, copy.kind = hipMemcpyHostToDevice;
    OK(hipMalloc3D(&copy.dstPtr, copy.extent) || hipMemcpy3D(&copy) || hipMemset3D(copy.dstPtr, '-', {1, 2, 2}));
    const size_t pitch = copy.dstPtr.pitch;
    OK(hipMemcpy2D(corner, 3, (char*)copy.dstPtr.ptr + 4 * pitch, pitch, 2, 2, hipMemcpyDeviceToHost));
    CLAIM(!strcmp(corner[0], "-n") && !strcmp(corner[1], "pq"));

    hip_Memcpy2D plane = {1, 1, hipMemoryTypeDevice, nullptr, copy.dstPtr.ptr, nullptr, pitch, 0, 0, hipMemoryTypeHost};
    plane.dstHost = corner, plane.dstPitch = 3, plane.WidthInBytes = plane.Height = 2;
    CLAIM(!hipMemcpyParam2D(&plane) && !strcmp(corner[0], "ef") && !strcmp(corner[1], "hi"));
    HIP_MEMCPY3D slab = {1, 2, 0, 0, hipMemoryTypeDevice, nullptr, copy.dstPtr.ptr, nullptr, pitch, 3};
    slab.dstMemoryType = hipMemoryTypeHost, slab.dstHost = corner, slab.dstPitch = 3, slab.dstHeight = 1;
    slab.WidthInBytes = slab.Depth = 2, slab.Height = 1;
    CLAIM(!hipDrvMemcpy3D(&slab) && !strcmp(corner[0], "hi") && !strcmp(corner[1], "qr"));

    size_t before, after, all;
    OK(hipMemGetInfo(&before, &all) || hipFree(total) || hipMemGetInfo(&after, &all));
    CLAIM(after == before + 4 && hipMalloc(&total, all) == hipErrorOutOfMemory && !total);
    CLAIM(hipGetLastError() == hipErrorOutOfMemory && hipGetLastError() == hipSuccess);
    OK(hipHostFree(pinned) || hipFree(managed) || hipHostUnregister(own + 1));
}

void variables() {
    int value = 7;
    OK(hipMemcpyToSymbol(HIP_SYMBOL(step), &value, sizeof value));
    for (int round = 0; round < 4; ++round) count_calls<<<1, 1>>>();
    OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(calls), sizeof value));
    CLAIM(value == 128 && shared_total == 33);
}

void graphs() {
    int *x = ints(32, 0), *seen, amount = 5;
    hipStream_t stream, side;
    hipEvent_t forked, joined;
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipHostMalloc(&seen, 8) || hipStreamCreate(&stream) || hipStreamCreate(&side));
    OK(hipEventCreate(&forked) || hipEventCreate(&joined));
    auto capture = [&](int amount) {
        OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        OK(hipEventRecord(forked, stream) || hipStreamWaitEvent(side, forked));
        add<<<1, 32, 0, side>>>(x, amount);
        OK(hipEventRecord(joined, side) || hipStreamWaitEvent(stream, joined));
        OK(hipMemcpyAsync(seen, x, 4, hipMemcpyDeviceToHost, stream));
        OK(hipLaunchHostFunc(stream, [](void* seen) { ((int*)seen)[1] += *(int*)seen; }, seen));
        add<<<1, 32, 0, stream>>>(x, 100);
        OK(hipStreamEndCapture(stream, &graph));
    };
    capture(1);
    CLAIM(at(x) == 0);
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0) || hipGraphDestroy(graph));
    OK(hipGraphLaunch(executable, stream));
    capture(2);
    hipGraphNode_t first, second;
    hipGraphExecUpdateResult result;
    OK(hipGraphExecUpdate(executable, graph, &first, &result) || hipGraphLaunch(executable, stream));
    CLAIM(at(x) == 203 && seen[1] == 1 + 103);

    // Its edges, and not the order of its nodes, say what comes first.
    void* arguments[] = {&x, &amount};
    hipKernelNodeParams kernel = {{32}, nullptr, (void*)add, {1}, arguments, 0};
    hipMemsetParams fill = {x, 4, 1, 0, 40, 32};
    OK(hipGraphCreate(&graph, 0) || hipGraphAddKernelNode(&second, graph, nullptr, 0, &kernel));
    OK(hipGraphAddMemsetNode(&first, graph, nullptr, 0, &fill) || hipGraphAddDependencies(graph, &first, &second, 1));
    CLAIM(hipGraphExecUpdate(executable, graph, &first, &result) && result == hipGraphExecUpdateErrorTopologyChanged);
    OK(hipGraphInstantiateWithFlags(&executable, graph, 0) || hipGraphLaunch(executable, stream));
    CLAIM(at(x) == 45);
    amount = 6;
    OK(hipGraphExecKernelNodeSetParams(executable, second, &kernel) || hipGraphLaunch(executable, stream));
    CLAIM(at(x) == 46);

    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CLAIM(hipStreamSynchronize(stream) && hipStreamEndCapture(stream, &graph) == hipErrorStreamCaptureInvalidated);
}

void together() {
    int *a = ints(8, 0), *b = ints(8, 0), values[] = {0, 1, 2, 3, 4, 5, 6, 7};
    void* arguments[] = {&a, &b};
    OK(hipMemcpyHtoD(a, values, sizeof values));
    OK(hipLaunchCooperativeKernel((void*)rotate_twice, 8, 1, arguments, 0, nullptr));
    CLAIM(at(a) == 2 && at(a + 7) == 1);
    CLAIM(hipLaunchCooperativeKernel((void*)rotate_twice, 1 << 20, 1, arguments, 0, 0) ==
          hipErrorCooperativeLaunchTooLarge);
}

void queries() {
    hipDeviceProp_t card;
    hipFuncAttributes kernel;
    int units, blocks, threads, version;
    OK(hipGetDeviceProperties(&card, 0) || hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
    CLAIM(!strcmp(card.gcnArchName, "gfx1100") && card.multiProcessorCount == 48 && units == 48);
    CLAIM(card.warpSize == 32 && card.arch.hasWarpShuffle && !card.arch.hasDynamicParallelism);
    CLAIM(!hipFuncGetAttributes(&kernel, (void*)add) && kernel.maxThreadsPerBlock == 1024 && kernel.numRegs > 0);
    CLAIM(!hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0) && blocks == 8);
    CLAIM(!hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 20000) && blocks == 3);
    CLAIM(!hipOccupancyMaxPotentialBlockSize(&blocks, &threads, add) && blocks == 96 && threads == 1024);
    CLAIM(!hipRuntimeGetVersion(&version) && version / 10'000'000 == 7);  // the one that it was linked against
    CLAIM(!strcmp(hipKernelNameRefByPtr((void*)add, nullptr), "_Z3addPii") && !hipKernelNameRef(nullptr));
    CLAIM(hipSetDevice(1) == hipErrorInvalidDevice && !strcmp(hipGetErrorString(hipErrorOutOfMemory), "out of memory"));
}

size_t attribute(hipMemPool_t pool, hipMemPoolAttr which) {
    size_t value = 0;
    OK(hipMemPoolGetAttribute(pool, which, &value));
    return value;
}
void pools() {
    hipMemPool_t usual, own, current;
    hipMemPoolProps properties = {hipMemAllocationTypePinned, {}, {hipMemLocationTypeDevice, 0}, nullptr, 1000};
    size_t zero = 0, all = ~0ul;
    void *a, *b;
    OK(hipDeviceGetDefaultMemPool(&usual, 0) || hipMemPoolCreate(&own, &properties));
    OK(hipMallocAsync(&a, 100, 0) || hipMallocAsync(&b, 20, 0) || hipFreeAsync(a, 0));
    CLAIM(attribute(usual, hipMemPoolAttrUsedMemCurrent) == 20 && attribute(usual, hipMemPoolAttrUsedMemHigh) == 120);
    OK(hipMemPoolSetAttribute(usual, hipMemPoolAttrUsedMemHigh, &zero) || hipFree(b));
    CLAIM(!attribute(usual, hipMemPoolAttrUsedMemHigh) && attribute(usual, hipMemPoolAttrReservedMemHigh) == 120);
    CLAIM(hipMemPoolSetAttribute(usual, hipMemPoolAttrUsedMemHigh, &all) == hipErrorInvalidValue);

    OK(hipMemPoolSetAttribute(own, hipMemPoolAttrReleaseThreshold, &all));
    CLAIM(attribute(own, hipMemPoolAttrReleaseThreshold) == all && !attribute(usual, hipMemPoolAttrReleaseThreshold));
    int switches[] = {7, 7};
    CLAIM(!hipMemPoolGetAttribute(own, hipMemPoolReuseAllowOpportunistic, switches));
    CLAIM(switches[0] == 1 && switches[1] == 7);
    hipMemAccessFlags access;
    CLAIM(!hipMemPoolGetAccess(&access, own, &properties.location) && access == hipMemAccessFlagsProtReadWrite);

    OK(hipDeviceSetMemPool(0, own) || hipMallocAsync(&a, 600, 0));
    CLAIM(attribute(own, hipMemPoolAttrReservedMemCurrent) == 600 && !attribute(usual, hipMemPoolAttrUsedMemCurrent));
    CLAIM(hipMallocFromPoolAsync(&b, 600, own, 0) == hipErrorOutOfMemory);
    CLAIM(hipMemPoolDestroy(usual) == hipErrorInvalidValue && !hipMemPoolDestroy(own));
    CLAIM(!hipDeviceGetMemPool(&current, 0) && current == usual && !hipFreeAsync(a, 0));
}

void false_directions() {
    int *x = ints(1, 5), *y = ints(1, 0), *pinned, own = 1, other = 2;
    OK(hipHostMalloc(&pinned, 4));
    CLAIM(!hipMemcpy(y, x, 4, hipMemcpyHostToDevice) && at(y) == 5);
    CLAIM(!hipMemcpy(pinned, x, 4, hipMemcpyHostToDevice) && *pinned == 5);
    CLAIM(!hipMemcpy(&own, x, 4, hipMemcpyDeviceToDevice) && own == 5);
    CLAIM(!hipMemcpy(y, &other, 4, hipMemcpyHostToHost) && at(y) == 2);
    OK(hipMemcpy(&other, x, 0, hipMemcpyHostToDevice));

    CLAIM(hipMemcpy(&other, x, 4, hipMemcpyHostToDevice) == hipErrorInvalidValue);
    CLAIM(hipMemcpyDtoH(x, &other, 4) == hipErrorInvalidValue);
    CLAIM(hipMemcpyAsync(&other, &own, 4, hipMemcpyDeviceToDevice) == hipErrorInvalidValue);
    CLAIM(hipMemcpy2D(x, 4, &other, 4, 4, 1, hipMemcpyDeviceToDevice) == hipErrorInvalidValue);
    hip_Memcpy2D plane = {0, 0, hipMemoryTypeDevice, nullptr, x, nullptr, 4, 0, 0, hipMemoryTypeDevice};
    plane.dstDevice = &other, plane.dstPitch = plane.WidthInBytes = 4, plane.Height = 1;
    CLAIM(hipMemcpyParam2D(&plane) == hipErrorInvalidValue);
    CLAIM(hipMemcpyFromSymbol(&other, HIP_SYMBOL(calls), 4, 0, hipMemcpyHostToDevice) ==
          hipErrorInvalidMemcpyDirection);
    CLAIM(other == 2 && at(x) == 5);
}

void mistakes() {
    int *x = ints(32, 0), *fresh, host[33];
    OK(hipMalloc(&fresh, 128));
    add<<<1, 33>>>(x, 1);
    add<<<1, 32>>>(fresh, 1);
    CLAIM(hipMemcpy(host, x, sizeof host, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
    CLAIM(hipMemcpyToSymbol(HIP_SYMBOL(step), host, 8) == hipErrorInvalidValue);
    CLAIM(hipMemcpyHtoD(x, (void*)4096, 8) == hipErrorInvalidValue);
    add<<<1, 2048>>>(x, 1);
    OK(hipFree(x));
    sum_rows<<<1, 1>>>({}, x);
    CLAIM(hipMemset(x, 0, 4) && hipFree(x));
    trap<<<1, 1>>>();
    CLAIM(hipDeviceSynchronize() == hipErrorLaunchFailure);
}

int main(int, char** argv) {
    PART(works) {
        memory(), variables(), graphs(), together(), queries(), pools();
        puts("all is well"), fputs("so I say\n", stderr);
        return 3;
    }
    PART(mistakes) mistakes();
    PART(false_directions) false_directions();
    PART(overruns) {
        int* x = ints(3199, 1);
        add<<<50, 64>>>(x, 2);
        for (int index : {0, 447, 448, 3198}) CLAIM(at(x + index) == 3);
    }
    PART(unimplemented) {
        hipArray_t array;
        CLAIM(hipMallocArray(&array, nullptr, 1) == hipErrorNotSupported);
    }
    PART(forks_and_threads) {
        const bool is_child = !fork();
        pthread_t threads[4];
        for (long n = 0; n < 4; ++n) pthread_create(threads + n, nullptr, add_up, (void*)(n + 10 * is_child));
        for (pthread_t thread : threads) pthread_join(thread, nullptr);
        int status = 0;
        CLAIM(is_child || (wait(&status) > 0 && !status));
    }
    PART(crashes) {
        add_up(nullptr);
        if (pid_t stray = fork()) printf("%d\n", stray), fflush(stdout), raise(SIGKILL);
        setsid(), pause();
    }
    PART(runs_for_hours) {
        int* x = ints(10000, 0);
        add<<<1, 32>>>(x, 1);
        printf("%d\n", getpid()), fflush(stdout);
        spin<<<10000, 1>>>(x);
    }
}
