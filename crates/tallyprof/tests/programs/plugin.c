/* Built twice, with -DWORK=first and -DWORK=other, into libraries of the same layout. */
static void WORK(void) { }
void run(int times) { while (times--) WORK(); }
