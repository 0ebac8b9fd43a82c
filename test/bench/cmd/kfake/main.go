// Command kfake serves franz-go's in-memory broker as a process, so that the benchmark can tell its costs from the client's.
package main

import (
	"flag"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	port := flag.Int("port", 0, "the port on loopback")
	flag.Parse()
	if _, err := kfake.NewCluster(kfake.Ports(*port)); err != nil {
		log.Fatal(err)
	}
	select {}
}
