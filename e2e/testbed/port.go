package testbed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"syscall"
)

// The ports lie below the range that the kernel hands out, so no outgoing
// connection takes one while its server is down.
const (
	firstPort = 12000
	portCount = 20000
)

var loopback = [4]byte{127, 0, 0, 1}

// reservations keeps each reserving socket from the garbage collector.
var reservations sync.Map

// FreeAddr returns a loopback address on which nothing listens. No other call,
// in this process or another, returns it until this process has ended.
func FreeAddr() (addr string, err error) {
	for range 100 {
		if addr, err = reserve(firstPort + rand.IntN(portCount)); err == nil {
			return addr, nil
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

// reserve holds the UDP port of the same number, as a lock that all processes
// see and that leaves the TCP port to its server.
func reserve(port int) (addr string, err error) {
	lock, err := net.ListenUDP("udp4", &net.UDPAddr{IP: loopback[:], Port: port})
	if err != nil {
		return "", err
	}
	if err := probe(port); err != nil {
		return "", errors.Join(err, lock.Close())
	}
	reservations.Store(port, lock)
	return lock.LocalAddr().String(), nil
}

// probe binds a TCP port but does not listen. A child that is being started
// has a copy of each of our sockets, and one that listened would keep the port busy.
func probe(port int) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	syscall.CloseOnExec(socket)
	return errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: loopback, Port: port}),
		syscall.Close(socket))
}

// Listen waits out any copy of the address's last listener that a starting child still has.
func Listen(addr string) (listener net.Listener, err error) {
	timeout := Poll(Patience, addr+" to be free", func() bool {
		listener, err = net.Listen("tcp", addr)
		return !errors.Is(err, syscall.EADDRINUSE)
	})
	return listener, errors.Join(timeout, err)
}

func port(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }
