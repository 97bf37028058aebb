/* Copies 64 bytes in two wide vectors. It runs them only where the processor has them. */
typedef float __attribute__((vector_size(32))) wide;
wide from[2], to[2];

__attribute__((target("avx"), noinline)) void copy_wide(int i) { to[i] = from[i] + from[i]; }

int main(void) {
    for (int i = 0; i < 2 && __builtin_cpu_supports("avx"); i++) copy_wide(i);
}
