// The definitions of the kernel bodies' macros in ordinary C++, where a loop emulates the GPU's threads.

#include <cmath>
#include <cstddef>
#include <utility>
using std::exp, std::fabs, std::fmax, std::fmin, std::log, std::sqrt;

typedef unsigned int uint;
typedef unsigned long long offset;

static thread_local offset position;

// Runs whole blocks, as a GPU does, and backwards, since no thread may rely on an earlier one.
template <typename... Types, std::size_t... Slots>
static void run(void (*kernel)(Types...), void** arguments, std::size_t thread_count, std::index_sequence<Slots...>) {
    for (position = (thread_count / 128 + 1) * 128; position-- > 0;) kernel(*static_cast<Types*>(arguments[Slots])...);
}

template <typename... Types>
static bool run(void (*kernel)(Types...), void** arguments, std::size_t count, std::size_t thread_count) {
    if (count != sizeof...(Types)) return false;
    run(kernel, arguments, thread_count, std::index_sequence_for<Types...>());
    return true;
}

#define READ(type) const type*
#define WRITE(type) type*
#define VALUE(type) type
#define HELPER static inline
#define KERNEL(name, ...)                                                                  \
    static void name(__VA_ARGS__, uint thread_count);                                           \
    extern "C" bool run_##name(void** arguments, std::size_t count, std::size_t thread_count) { \
        return run(name, arguments, count, thread_count);                                       \
    }                                                                                      \
    static void name(__VA_ARGS__, uint thread_count)
#define THREAD(id) const offset id = position; if (id >= thread_count) return

