package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/barid/barid/bench/load"
)

// A slowLink is a TCP proxy that lengthens each round trip, as distance does:
// bytes are held back, but not behind one another. All of the delay falls on
// the way to the server, since Go's timers are poor below a millisecond.
type slowLink struct {
	delay        time.Duration
	held, chunks atomic.Int64
}

const (
	chunkBytes     = 64 << 10
	chunksOnTheWay = 256
)

// to returns an address that leads to server until ctx ends.
func (l *slowLink) to(ctx context.Context, server string) (string, error) {
	return load.Serve(ctx, func(client net.Conn) {
		upstream, err := new(net.Dialer).DialContext(ctx, "tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close()
		go func() {
			_, _ = io.Copy(client, upstream)
			_ = client.Close()
		}()
		l.carry(upstream, client)
	})
}

func (l *slowLink) carry(to, from net.Conn) {
	type chunk struct {
		bytes []byte
		read  time.Time
	}
	line := make(chan chunk, chunksOnTheWay)
	go func() {
		defer close(line)
		buffer := make([]byte, chunkBytes)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			line <- chunk{bytes.Clone(buffer[:n]), time.Now()}
		}
	}()
	for c := range line {
		time.Sleep(l.delay - time.Since(c.read))
		l.held.Add(int64(time.Since(c.read)))
		l.chunks.Add(1)
		if _, err := to.Write(c.bytes); err != nil {
			_ = from.Close() // which ends the reader, and then this loop
		}
	}
}

// meanDelay returns how long bytes were really held since the last call. On a
// busy machine that is longer than was asked for.
func (l *slowLink) meanDelay() time.Duration {
	return time.Duration(l.held.Swap(0) / max(l.chunks.Swap(0), 1))
}
