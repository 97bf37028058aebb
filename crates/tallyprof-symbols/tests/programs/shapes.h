static inline __attribute__((always_inline)) void inner(void) {
    __asm__ volatile("nop; .globl in_inner; in_inner: nop"); /* mark: inner */
}

static inline __attribute__((always_inline)) void middle(void) {
    inner(); /* mark: middle */
}
