// A stand-in for libamdhip64.so and libhipblas.so. It is loaded into a Python process, so it hands every call to
// radeon.py there. All the arguments of these functions are integers or pointers, which is why one shape fits them all.
#include <stdint.h>

int PyGILState_Ensure(void);
void PyGILState_Release(int);
void* PyImport_ImportModule(const char*);
void* PyObject_CallMethod(void*, const char*, const char*, ...);
long PyLong_AsLong(void*);
void PyErr_Print(void);
_Noreturn void _exit(int);

static int forward(const char* name, const uint64_t* arguments) {
    const int state = PyGILState_Ensure();
    void* module = PyImport_ImportModule("tests.runtime.stand_in.radeon");
    void* status = module ? PyObject_CallMethod(module, "call", "sK", name, arguments) : 0;
    if (!status) {
        PyErr_Print();
        _exit(1);
    }
    const int result = (int)PyLong_AsLong(status);
    PyGILState_Release(state);
    return result;
}

#define WORDS(X) \
    X(a), X(b), X(c), X(d), X(e), X(f), X(g), X(h), X(i), X(j), X(k), X(l), X(m), X(n), X(o), X(p), X(q), X(r), X(s)
#define PARAMETER(name) uint64_t name
#define VALUE(name) name
#define FORWARD(function) \
    int function(WORDS(PARAMETER)) { return forward(#function, (uint64_t[]){WORDS(VALUE)}); }

// clang-format off
FORWARD(hipGetDeviceCount) FORWARD(hipGetDevicePropertiesR0600) FORWARD(hipRuntimeGetVersion) FORWARD(hipSetDevice)
FORWARD(hipMalloc) FORWARD(hipFree) FORWARD(hipMemcpyHtoD) FORWARD(hipMemcpyDtoH) FORWARD(hipMemcpyDtoDAsync)
FORWARD(hipMemsetAsync) FORWARD(hipModuleLoadData) FORWARD(hipModuleUnload) FORWARD(hipModuleGetFunction)
FORWARD(hipModuleLaunchKernel) FORWARD(hipStreamCreate) FORWARD(hipStreamSynchronize) FORWARD(hipStreamBeginCapture)
FORWARD(hipStreamEndCapture) FORWARD(hipGraphInstantiateWithFlags) FORWARD(hipGraphDestroy) FORWARD(hipGraphLaunch)
FORWARD(hipGraphExecDestroy) FORWARD(hipEventCreate) FORWARD(hipEventRecord) FORWARD(hipEventElapsedTime)
FORWARD(hipblasCreate) FORWARD(hipblasSetStream) FORWARD(hipblasGemmEx)
    // clang-format on
