package webhook

import (
	"crypto/hmac"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Tolerance is how far a signature's time may be from the receiver's clock,
// either way. It bounds how long a captured request can be replayed.
const Tolerance = 5 * time.Minute

// The reasons for which Verify refuses a request.
var (
	ErrUnsigned       = errors.New("the signature header is missing or malformed")
	ErrWrongSignature = errors.New("no signature matches this body and secret")
	ErrStale          = errors.New("the signature is right, but its time is more than 5 minutes from now")
)

// Verify checks that body, exactly as it was received, was signed with secret
// and recently.
func (p Profile) Verify(header http.Header, body []byte, secret Secret, now time.Time) error {
	timestamp, offered := p.signaturesIn(header)
	signedAt, err := strconv.ParseInt(timestamp, 10, 64)
	timed := p.Scheme != SchemeBody
	if len(offered) == 0 || timed && err != nil {
		return ErrUnsigned
	}
	want, err := p.Scheme.signature(header.Get(headerStandardID), timestamp, body, secret)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(offered, func(got string) bool { return hmac.Equal([]byte(got), []byte(want)) }) {
		return ErrWrongSignature
	}
	if timed && (signedAt < now.Add(-Tolerance).Unix() || signedAt > now.Add(Tolerance).Unix()) {
		return ErrStale
	}
	return nil
}

func (p Profile) signaturesIn(header http.Header) (timestamp string, signatures []string) {
	if p.Scheme == SchemeStandard {
		return header.Get(headerStandardTimestamp), strings.Fields(header.Get(headerStandardSignature))
	}
	for part := range strings.SplitSeq(header.Get(p.SignatureHeader), ",") {
		part = strings.TrimSpace(part)
		if t, ok := strings.CutPrefix(part, "t="); ok {
			timestamp = t
		} else if part != "" {
			signatures = append(signatures, part)
		}
	}
	return timestamp, signatures
}
