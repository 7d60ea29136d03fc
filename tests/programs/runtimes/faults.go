// Go turns nil dereferences into panics by catching SIGSEGV. With an argument, C code then crashes.
package main

/*
__attribute__((noinline)) static void crash_in_c(void) { *(volatile int *)8 = 1; }
*/
import "C"

import (
	"fmt"
	"os"
)

var nothing *int

func dereference() (caught int) {
	defer func() {
		if recover() != nil {
			caught = 1
		}
	}()
	return *nothing
}

//export Work
func Work() {
	caught := 0
	for i := 0; i < 30; i++ {
		caught += dereference()
	}
	fmt.Println("caught", caught)
}

func main() {
	Work()
	if len(os.Args) > 1 {
		C.crash_in_c()
	}
}
