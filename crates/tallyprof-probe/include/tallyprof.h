/* tallyprof.h: markers for phases and counters, in C and C++. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * There is nothing to link. `tallyprof record` and `tallyprof stat` collect the markers, and without them each is two
 * loads and one branch. Define TALLYPROF_DISABLED to compile them away. They do nothing on targets other than x86-64
 * and aarch64 Linux. Strings are copied during the call. */
#ifndef TALLYPROF_H
#define TALLYPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define TALLYPROF_INLINE_ static __inline__ __attribute__((always_inline, no_instrument_function, unused))
#else
#define TALLYPROF_INLINE_ static inline
#endif

#if defined(__GNUC__) && (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__) && defined(__linux__) && \
    !defined(TALLYPROF_DISABLED)
TALLYPROF_INLINE_ void tallyprof_mark_(uint32_t kind, const char *name, uint64_t value, const char *text) {
    void (*hook)(uint32_t, const char *, size_t, uint64_t, const char *);
    #ifdef __aarch64__
    __asm__(".weak tallyprof_own_mark_v1\n\t"
            "adrp %0, :got:tallyprof_own_mark_v1\n\t"
            "ldr %0, [%0, :got_lo12:tallyprof_own_mark_v1]"
            : "=r"(hook));
#else
    /* Always through the offset table: a plain weak symbol is null for good in a program that is not a PIE. In a
     * static program that one is too, and the profiler fills in a slot instead. */
    __asm__(".pushsection .tallyprof.hooks, \"aw\", @progbits\n\t.balign 8\n.Ltallyprof%=:\n\t.quad 0\n\t.popsection\n\t"
            ".weak tallyprof_own_mark_v1\n\t"
            "{movq tallyprof_own_mark_v1@GOTPCREL(%%rip), %0|mov %0, QWORD PTR [rip + tallyprof_own_mark_v1@GOTPCREL]}\n\t"
            "{orq .Ltallyprof%=(%%rip), %0|or %0, QWORD PTR [rip + .Ltallyprof%=]}"
            : "=r"(hook));
#endif
    if (__builtin_expect(!!hook, 0)) {
        hook(kind, name, name ? __builtin_strlen(name) : 0, text ? __builtin_strlen(text) : value, text);
    }
}
#else
TALLYPROF_INLINE_ void tallyprof_mark_(uint32_t kind, const char *name, uint64_t value, const char *text) {
    (void)kind, (void)name, (void)value, (void)text;
}
#endif

#if defined(__cplusplus) && __cplusplus >= 201103L
#define TALLYPROF_NULL_ nullptr
#else
#define TALLYPROF_NULL_ NULL
#endif

/* The calling thread enters or leaves a phase. Phases nest. */
TALLYPROF_INLINE_ void tallyprof_phase_begin(const char *name) { tallyprof_mark_(1, name, 0, TALLYPROF_NULL_); }
TALLYPROF_INLINE_ void tallyprof_phase_end(const char *name) { tallyprof_mark_(2, name, 0, TALLYPROF_NULL_); }

/* Between these, all threads' visits to a phase form one occurrence of it. The coordinating thread calls them. */
TALLYPROF_INLINE_ void tallyprof_cycle_begin(const char *name) { tallyprof_mark_(3, name, 0, TALLYPROF_NULL_); }
TALLYPROF_INLINE_ void tallyprof_cycle_end(const char *name) { tallyprof_mark_(4, name, 0, TALLYPROF_NULL_); }

/* Adds to a total, raises a high-water mark, or adds a measurement to a distribution. */
TALLYPROF_INLINE_ void tallyprof_count(const char *name, uint64_t n) { tallyprof_mark_(5, name, n, TALLYPROF_NULL_); }
TALLYPROF_INLINE_ void tallyprof_peak(const char *name, uint64_t n) { tallyprof_mark_(6, name, n, TALLYPROF_NULL_); }
TALLYPROF_INLINE_ void tallyprof_observe(const char *name, uint64_t n) { tallyprof_mark_(7, name, n, TALLYPROF_NULL_); }

/* Counts one use of a text, such as the reason for a cycle. */
TALLYPROF_INLINE_ void tallyprof_tag(const char *name, const char *text) { tallyprof_mark_(8, name, 0, text); }

/* Stop the whole recording, go on with it, or discard what it holds so far. */
TALLYPROF_INLINE_ void tallyprof_pause(void) { tallyprof_mark_(9, "", 0, TALLYPROF_NULL_); }
TALLYPROF_INLINE_ void tallyprof_resume(void) { tallyprof_mark_(10, "", 0, TALLYPROF_NULL_); }
TALLYPROF_INLINE_ void tallyprof_reset(void) { tallyprof_mark_(11, "", 0, TALLYPROF_NULL_); }

#if defined(__cplusplus) && __cplusplus >= 201103L
#ifdef __GNUC__
#define TALLYPROF_MEMBER_ __attribute__((always_inline, no_instrument_function))
#else
#define TALLYPROF_MEMBER_
#endif

namespace tallyprof {
/* Guards, which end with their scope: `tallyprof::Phase phase("move");`. The name must outlive the guard. */
template <uint32_t Begin> class Guard {
    const char *name_;

  public:
    TALLYPROF_MEMBER_ explicit Guard(const char *name) : name_(name) { tallyprof_mark_(Begin, name, 0, nullptr); }
    TALLYPROF_MEMBER_ ~Guard() { tallyprof_mark_(Begin + 1, name_, 0, nullptr); }
    Guard(const Guard &) = delete;
    Guard &operator=(const Guard &) = delete;
};
using Phase = Guard<1>;
using Cycle = Guard<3>;
} /* namespace tallyprof */
#undef TALLYPROF_MEMBER_
#endif

#undef TALLYPROF_INLINE_
#undef TALLYPROF_NULL_
#endif
