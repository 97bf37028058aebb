/* Repeats a statement at so many distinct call sites. */
#define TIMES10(s) s s s s s s s s s s
#define TIMES100(s) TIMES10(TIMES10(s))
#define TIMES500(s) TIMES100(s s s s s)
