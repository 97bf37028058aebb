// Like jemalloc and tcmalloc, it serves `new` without a call of `malloc`.
#include <cstddef>

extern "C" void *__libc_malloc(std::size_t);
extern "C" void *malloc(std::size_t bytes) { return __libc_malloc(bytes); }
void *operator new(std::size_t bytes) { return __libc_malloc(bytes); }
