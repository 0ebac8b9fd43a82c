// Command relay is the least that a proxy can do: it copies each connection's bytes to another address, and back.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:9092", "the address to take clients on")
	upstream := flag.String("upstream", "", "the address to pass them on to")
	flag.Parse()

	ctx := context.Background()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *listen)
	for err == nil {
		var client net.Conn
		if client, err = listener.Accept(); err == nil {
			go serve(ctx, client, *upstream)
		}
	}
	log.Fatal(err)
}

func serve(ctx context.Context, client net.Conn, upstream string) {
	defer client.Close()
	broker, err := new(net.Dialer).DialContext(ctx, "tcp", upstream)
	if err != nil {
		return // the client sees its connection close
	}
	go pass(client, broker)
	pass(broker, client)
}

// pass hides that both are sockets. Go would otherwise splice them, and no byte would be copied, or could be looked at.
func pass(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from}) // either side's end is the end of both
}
