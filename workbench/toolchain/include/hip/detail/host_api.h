// The runtime's interface, declared so that a file's host code passes the compiler. Host code is never built or run.
#pragma once

#include <stddef.h>

#include "vector_types.h"

#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 4
#define HIP_VERSION_PATCH 0
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000 + HIP_VERSION_PATCH)

enum hipError_t {
    hipSuccess = 0,
    hipErrorInvalidValue = 1,
    hipErrorOutOfMemory = 2,
    hipErrorMemoryAllocation = 2,
    hipErrorNotInitialized = 3,
    hipErrorInvalidConfiguration = 9,
    hipErrorInvalidDevicePointer = 17,
    hipErrorInvalidDeviceFunction = 98,
    hipErrorNoDevice = 100,
    hipErrorInvalidDevice = 101,
    hipErrorNotReady = 600,
    hipErrorIllegalAddress = 700,
    hipErrorLaunchOutOfResources = 701,
    hipErrorLaunchFailure = 719,
    hipErrorNotSupported = 801,
    hipErrorUnknown = 999,
};
enum hipMemcpyKind {
    hipMemcpyHostToHost,
    hipMemcpyHostToDevice,
    hipMemcpyDeviceToHost,
    hipMemcpyDeviceToDevice,
    hipMemcpyDefault,
};
enum hipDeviceAttribute_t {
    hipDeviceAttributeClockRate,
    hipDeviceAttributeComputeCapabilityMajor,
    hipDeviceAttributeComputeCapabilityMinor,
    hipDeviceAttributeL2CacheSize,
    hipDeviceAttributeMaxBlockDimX,
    hipDeviceAttributeMaxGridDimX,
    hipDeviceAttributeMaxRegistersPerBlock,
    hipDeviceAttributeMaxSharedMemoryPerBlock,
    hipDeviceAttributeMaxSharedMemoryPerMultiprocessor,
    hipDeviceAttributeMaxThreadsPerBlock,
    hipDeviceAttributeMaxThreadsPerMultiProcessor,
    hipDeviceAttributeMemoryBusWidth,
    hipDeviceAttributeMemoryClockRate,
    hipDeviceAttributeMultiprocessorCount,
    hipDeviceAttributeWallClockRate,
    hipDeviceAttributeWarpSize,
};
enum hipFuncAttribute { hipFuncAttributeMaxDynamicSharedMemorySize, hipFuncAttributePreferredSharedMemoryCarveout };
enum hipStreamCaptureMode { hipStreamCaptureModeGlobal, hipStreamCaptureModeThreadLocal, hipStreamCaptureModeRelaxed };
enum : unsigned { hipEventDefault, hipEventBlockingSync, hipEventDisableTiming };
enum : unsigned { hipHostMallocDefault, hipHostMallocPortable, hipHostMallocMapped, hipHostRegisterDefault = 0 };
enum : unsigned { hipMemAttachGlobal = 1, hipMemAttachHost };

using hipDevice_t = int;
using hipDeviceptr_t = void*;
using hipStream_t = struct ihipStream_t*;
using hipEvent_t = struct ihipEvent_t*;
using hipGraph_t = struct ihipGraph*;
using hipGraphExec_t = struct hipGraphExec*;
using hipGraphNode_t = struct hipGraphNode*;
#define hipStreamDefault 0  // a flag, but often passed as the null stream
#define hipStreamNonBlocking 1
#define hipStreamPerThread ((hipStream_t)2)
#define hipCpuDeviceId (-1)

struct hipDeviceProp_t {
    char name[256], gcnArchName[256];
    size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor,
        maxSharedMemoryPerMultiProcessor, memPitch, textureAlignment;
    int major, minor, warpSize, multiProcessorCount, regsPerBlock, regsPerMultiprocessor, maxThreadsPerBlock,
        maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], clockRate,
        memoryClockRate, memoryBusWidth, l2CacheSize, computeMode, concurrentKernels, cooperativeLaunch, integrated,
        canMapHostMemory, managedMemory, ECCEnabled, pciBusID, pciDeviceID, pciDomainID;
};
struct hipFuncAttributes {
    size_t constSizeBytes, localSizeBytes, sharedSizeBytes;
    int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs;
};

const char* hipGetErrorString(hipError_t);
const char* hipGetErrorName(hipError_t);
hipError_t hipGetLastError();
hipError_t hipPeekAtLastError();

hipError_t hipInit(unsigned);
hipError_t hipDriverGetVersion(int*);
hipError_t hipRuntimeGetVersion(int*);
hipError_t hipGetDeviceCount(int*);
hipError_t hipGetDevice(int*);
hipError_t hipSetDevice(int);
hipError_t hipGetDeviceProperties(hipDeviceProp_t*, int);
hipError_t hipDeviceGetAttribute(int*, hipDeviceAttribute_t, int);
hipError_t hipDeviceGetName(char*, int, hipDevice_t);
hipError_t hipDeviceSynchronize();
hipError_t hipDeviceReset();

namespace __hip {

// Whatever the C interface takes as void**, void* or a kernel's address, C++ callers pass without a cast.
struct Anything {
    template <class Type>
    Anything(Type&&);
};

}  // namespace __hip

hipError_t hipMalloc(__hip::Anything, size_t);
hipError_t hipMallocAsync(__hip::Anything, size_t, hipStream_t);
hipError_t hipMallocManaged(__hip::Anything, size_t, unsigned = hipMemAttachGlobal);
hipError_t hipMallocPitch(__hip::Anything, size_t*, size_t, size_t);
hipError_t hipMallocHost(__hip::Anything, size_t);
hipError_t hipHostMalloc(__hip::Anything, size_t, unsigned = hipHostMallocDefault);
hipError_t hipHostAlloc(__hip::Anything, size_t, unsigned = hipHostMallocDefault);
hipError_t hipHostGetDevicePointer(__hip::Anything, void*, unsigned);
hipError_t hipHostRegister(void*, size_t, unsigned);
hipError_t hipHostUnregister(void*);
hipError_t hipFree(void*);
hipError_t hipFreeAsync(void*, hipStream_t);
hipError_t hipFreeHost(void*);
hipError_t hipHostFree(void*);
hipError_t hipMemGetInfo(size_t*, size_t*);
hipError_t hipMemPrefetchAsync(const void*, size_t, int, hipStream_t = nullptr);

hipError_t hipMemcpy(void*, const void*, size_t, hipMemcpyKind);
hipError_t hipMemcpyAsync(void*, const void*, size_t, hipMemcpyKind, hipStream_t = nullptr);
hipError_t hipMemcpyWithStream(void*, const void*, size_t, hipMemcpyKind, hipStream_t);
hipError_t hipMemcpy2D(void*, size_t, const void*, size_t, size_t, size_t, hipMemcpyKind);
hipError_t hipMemcpy2DAsync(void*, size_t, const void*, size_t, size_t, size_t, hipMemcpyKind, hipStream_t = nullptr);
hipError_t hipMemcpyHtoD(hipDeviceptr_t, const void*, size_t);
hipError_t hipMemcpyDtoH(void*, hipDeviceptr_t, size_t);
hipError_t hipMemcpyDtoD(hipDeviceptr_t, hipDeviceptr_t, size_t);
hipError_t hipMemset(void*, int, size_t);
hipError_t hipMemsetAsync(void*, int, size_t, hipStream_t = nullptr);
hipError_t hipMemsetD32(hipDeviceptr_t, int, size_t);

#define HIP_SYMBOL(symbol) symbol
hipError_t hipGetSymbolAddress(void**, __hip::Anything);
hipError_t hipMemcpyToSymbol(__hip::Anything, const void*, size_t, size_t = 0, hipMemcpyKind = hipMemcpyHostToDevice);
hipError_t hipMemcpyToSymbolAsync(__hip::Anything, const void*, size_t, size_t, hipMemcpyKind, hipStream_t = nullptr);
hipError_t hipMemcpyFromSymbol(void*, __hip::Anything, size_t, size_t = 0, hipMemcpyKind = hipMemcpyDeviceToHost);

hipError_t hipStreamCreate(hipStream_t*);
hipError_t hipStreamCreateWithFlags(hipStream_t*, unsigned);
hipError_t hipStreamCreateWithPriority(hipStream_t*, unsigned, int);
hipError_t hipStreamSynchronize(hipStream_t);
hipError_t hipStreamQuery(hipStream_t);
hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned = 0);
hipError_t hipStreamDestroy(hipStream_t);

hipError_t hipEventCreate(hipEvent_t*);
hipError_t hipEventCreateWithFlags(hipEvent_t*, unsigned);
hipError_t hipEventRecord(hipEvent_t, hipStream_t = nullptr);
hipError_t hipEventSynchronize(hipEvent_t);
hipError_t hipEventQuery(hipEvent_t);
hipError_t hipEventElapsedTime(float*, hipEvent_t, hipEvent_t);
hipError_t hipEventDestroy(hipEvent_t);

hipError_t hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode);
hipError_t hipStreamEndCapture(hipStream_t, hipGraph_t*);
hipError_t hipGraphInstantiate(hipGraphExec_t*, hipGraph_t, hipGraphNode_t*, char*, size_t);
hipError_t hipGraphLaunch(hipGraphExec_t, hipStream_t);
hipError_t hipGraphExecDestroy(hipGraphExec_t);
hipError_t hipGraphDestroy(hipGraph_t);

hipError_t hipFuncGetAttributes(hipFuncAttributes*, __hip::Anything);
hipError_t hipFuncSetAttribute(__hip::Anything, hipFuncAttribute, int);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int*, __hip::Anything, int, size_t);
hipError_t hipOccupancyMaxPotentialBlockSize(int*, int*, __hip::Anything, size_t = 0, int = 0);

// Clang turns <<<...>>> into a call of one of the first two.
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = nullptr);
extern "C" hipError_t hipConfigureCall(dim3, dim3, size_t = 0, hipStream_t = nullptr);
extern "C" hipError_t hipLaunchKernel(const void*, dim3, dim3, void**, size_t = 0, hipStream_t = nullptr);

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, lds_bytes, stream, ...)    \
    do {                                                                   \
        (kernel)<<<(grid), (block), (lds_bytes), (stream)>>>(__VA_ARGS__); \
    } while (0)
