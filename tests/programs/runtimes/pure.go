// Needs no C, so that it links statically. The argument is its exit status.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
)

func main() {
	output, problem := exec.Command("sh", "-c", "echo from a child; exit 2").Output()
	fmt.Print(string(output))
	fmt.Fprintln(os.Stderr, problem)
	status, _ := strconv.Atoi(os.Args[1])
	os.Exit(status)
}
