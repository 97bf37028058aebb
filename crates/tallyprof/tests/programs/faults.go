// Recovers from faults in several threads, as a program that is linked with the C library.
// Right: prints "recovered 20000".
package main

import "C"

import "fmt"

func fault(nowhere *int) (recovered int) {
	defer func() {
		if recover() != nil {
			recovered = 1
		}
	}()
	return *nowhere
}

func main() {
	counts := make(chan int)
	for worker := 0; worker < 4; worker++ {
		go func() {
			count := 0
			for round := 0; round < 5000; round++ {
				count += fault(nil)
			}
			counts <- count
		}()
	}
	fmt.Println("recovered", <-counts+<-counts+<-counts+<-counts)
}
