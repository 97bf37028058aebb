// Package costly allocates, keeps memory, contends for a lock and waits on a channel.
package costly

import (
	"sync"
	"testing"
	"time"
)

var kept [][]byte
var latest []byte

func small() []byte { return make([]byte, 48) }

//go:noinline
func keep(depth int) {
	kept = append(kept, make([]byte, 4096))
	if depth > 0 {
		keep(depth - 1)
	}
}

//go:noinline
func churn() {
	for i := 0; i < 3000; i++ {
		latest = small()
	}
}

//go:noinline
func hold(lock *sync.Mutex, done chan bool) {
	lock.Lock()
	time.Sleep(5 * time.Millisecond)
	lock.Unlock()
	done <- true
}

func TestCostly(t *testing.T) {
	keep(99)
	churn()
	lock, done := new(sync.Mutex), make(chan bool)
	for i := 0; i < 4; i++ {
		go hold(lock, done)
	}
	for i := 0; i < 4; i++ {
		<-done
	}
}
