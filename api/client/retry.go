package client

import (
	"context"
	cryptorand "crypto/rand"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/barid/barid/webhook"
)

const (
	firstPause   = 200 * time.Millisecond
	longestPause = 30 * time.Second
)

// Temporary reports whether err is a failure of the network or the server, so
// that the same call may work later.
func Temporary(err error) bool {
	if problem, ok := errors.AsType[*webhook.Problem](err); ok {
		return problem.Status == http.StatusTooManyRequests || problem.Status >= http.StatusInternalServerError
	}
	_, network := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return network && !untrusted && !errors.Is(err, http.ErrSchemeMismatch) && !errors.Is(err, context.Canceled)
}

// mayRepeat reports whether r may be sent again after err. Even a 503 can
// follow a commit, so only a failure to connect proves that nothing was done.
func (r request) mayRepeat(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return true
	}
	repeatable := r.repeatable || r.idempotencyKey != "" || r.method == http.MethodGet || r.method == http.MethodPut
	return repeatable && Temporary(err)
}

// pause waits before a retry. The random part keeps callers that failed
// together from returning together.
func pause(ctx context.Context, retry int, retryAfter string) error {
	wait := firstPause << min(retry, 8)
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		wait = max(wait, time.Duration(seconds)*time.Second)
	}
	select {
	case <-time.After(min(wait+rand.N(wait/4), longestPause)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// newIdempotencyKey starts with the time, so that the keys of one moment lie
// together in the server's index.
func newIdempotencyKey() string {
	return strconv.FormatInt(time.Now().UnixMilli(), 36) + "-" + cryptorand.Text()[:16]
}
