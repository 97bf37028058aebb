// Package busy spends time in recursion and in an inlined function.
package busy

import "testing"

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

func mix(x uint64) uint64 {
	return x*x%1000003 + x%7919
}

func TestBusy(t *testing.T) {
	sum := uint64(fib(38))
	for i := 0; i < 100000000; i++ {
		sum = mix(sum)
	}
	t.Log(sum)
}
