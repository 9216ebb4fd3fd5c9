// Goroutines that call C, a child process, a signal, a fault, and Go's own SIGPROF profiler.
package main

// #include <stdlib.h>
import "C"

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

func churn(sum uint32, sums chan uint32) {
	for block := 0; block < 1000; block++ {
		C.free(C.malloc(8192))
		for i := 0; i < 40000; i++ {
			sum = sum*31 + sum>>7
		}
	}
	sums <- sum
}

func fault(nowhere *int) {
	defer func() { fmt.Println(recover()) }()
	*nowhere = 1
}

func main() {
	pprof.StartCPUProfile(io.Discard)
	sums, total := make(chan uint32), uint32(0)
	for i := uint32(1); i <= 4; i++ {
		go churn(i, sums)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	syscall.Kill(os.Getpid(), syscall.SIGUSR1)
	output, _ := exec.Command("echo", "child").Output()
	fault(nil)
	for i := 0; i < 4; i++ {
		total += <-sums
	}
	pprof.StopCPUProfile()
	fmt.Println(total, <-signals, string(output))
}
