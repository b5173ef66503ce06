package testbed

import (
	"net"
	"net/netip"
	"os/exec"
	"sync"
	"testing"

	"github.com/barid/barid/e2e/testbed/expect"
)

func TestPortIsHandedOutOnceEvenWhileNothingListens(t *testing.T) {
	t.Parallel()
	addr, err := FreeAddr()
	expect.OK(t, err)
	if _, err := reserve(int(netip.MustParseAddrPort(addr).Port())); err == nil {
		t.Errorf("%s was reserved twice", addr)
	}
}

func TestPortOfAnotherListenerIsNotHandedOut(t *testing.T) {
	t.Parallel()
	other, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	defer other.Close()
	if addr, err := reserve(other.Addr().(*net.TCPAddr).Port); err == nil {
		t.Errorf("%s was reserved though it is in use", addr)
	}
}

func TestPortCanBeUsedAtOnceAndAgainWhileChildrenStart(t *testing.T) {
	t.Parallel()
	var children sync.WaitGroup
	defer children.Wait()
	children.Go(func() {
		for range 100 {
			if err := exec.Command("true").Run(); err != nil {
				t.Error(err)
			}
		}
	})
	for range 200 {
		addr, err := FreeAddr()
		expect.OK(t, err)
		first, err := net.Listen("tcp", addr)
		expect.OK(t, err)
		expect.OK(t, first.Close())
		second, err := Listen(addr)
		expect.OK(t, err)
		expect.OK(t, second.Close())
	}
}
