/* Every call is from a new site, so the hook adds arcs and grows its table on the way.
   Right: exits with 0; each of the checking functions has 500 calls. */
#include "repeat.h"
#include <errno.h>
#include <immintrin.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#define AVX __attribute__((target("avx")))
void scalars(long a, long b, long c, long d, long e, long f, double g, double h, double i, double j, double k,
             double l, double m, double n)
{
    if (a != 1 || b != 2 || c != 3 || d != 4 || e != 5 || f != 6) exit(1);
    if (g != 7 || h != 8 || i != 9 || j != 10 || k != 11 || l != 12 || m != 13 || n != 14) exit(2);
    if (errno != 4242) exit(3);
}
void variadic(int first, ...)
{
    va_list rest;
    va_start(rest, first);
    if (va_arg(rest, double) != 1.5 || va_arg(rest, double) != 2.5) exit(4);
    va_end(rest);
}
AVX void vectors(__m256d a, __m256d b, __m256d c, __m256d d, __m256d e, __m256d f, __m256d g, __m256d h)
{
    __m256d sum = a + b + c + d + e + f + g + h;
    if (sum[0] != 8 || sum[1] != 16 || sum[2] != 24 || sum[3] != 32) exit(5);
}
void *with_scalars(void *p)
{
    errno = 4242;
    TIMES500(scalars(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14);)
    return p;
}
void *with_variadic(void *p) { TIMES500(variadic(0, 1.5, 2.5);) return p; }
AVX void *with_vectors(void *p)
{
    __m256d v = { 1, 2, 3, 4 };
    TIMES500(vectors(v, v, v, v, v, v, v, v);)
    return p;
}
int main(void)
{
    void *(*bodies[])(void *) = { with_scalars, with_variadic, with_vectors };
    for (int i = 0; i < (__builtin_cpu_supports("avx") ? 3 : 2); i++) {
        pthread_t thread;
        pthread_create(&thread, 0, bodies[i], 0);
        pthread_join(thread, 0);
    }
}
