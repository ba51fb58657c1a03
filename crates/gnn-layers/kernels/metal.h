// The definitions of the kernel bodies' macros on Metal. Arguments take buffer slots in their order.

#include <metal_stdlib>
using namespace metal;

typedef ulong offset;

#define READ(type) device const type*
#define WRITE(type) device type*
#define VALUE(type) constant type&
#define HELPER inline
#define KERNEL(name, ...) kernel void name(__VA_ARGS__, constant uint& thread_count, uint position [[thread_position_in_grid]])
#define THREAD(id) const offset id = position; if (id >= thread_count) return

