// The definitions of the kernel bodies' macros on CUDA.

typedef unsigned int uint;
typedef unsigned long long offset;

#define READ(type) const type* __restrict__
#define WRITE(type) type*
#define VALUE(type) const type
#define HELPER __device__ inline
#define KERNEL(name, ...) extern "C" __global__ void name(__VA_ARGS__, const uint thread_count)
#define THREAD(id) const offset id = (offset)blockIdx.x * blockDim.x + threadIdx.x; if (id >= thread_count) return

