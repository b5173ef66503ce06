package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Scheme is a way of signing. All three use HMAC-SHA256.
type Scheme string

// The signature schemes.
const (
	// SchemeTimestamped writes t=<unix s>,v1=<hex>, over the time, a dot and the body.
	SchemeTimestamped Scheme = "timestamped"
	// SchemeBody writes bare hex, over the body alone.
	SchemeBody Scheme = "body"
	// SchemeStandard follows the Standard Webhooks specification.
	SchemeStandard Scheme = "standard"
)

// The headers of SchemeStandard.
const (
	headerStandardID        = "webhook-id"
	headerStandardTimestamp = "webhook-timestamp"
	headerStandardSignature = "webhook-signature"
)

// Header is one line of a request's or response's head.
type Header struct{ Name, Value string }

// Sign returns the headers that sign body at a moment. During a rotation pass
// the new secret, then the old: some receivers read only the last signature,
// and where there is room for one the old secret keeps it.
func (p Profile) Sign(eventID string, body []byte, at time.Time, secrets ...Secret) ([]Header, error) {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		var err error
		if signatures[i], err = p.Scheme.signature(eventID, timestamp, body, secret); err != nil {
			return nil, err
		}
	}
	switch {
	case len(secrets) == 0:
		return nil, errors.New("no secret to sign with")
	case p.Scheme == SchemeStandard:
		return []Header{
			{headerStandardID, eventID},
			{headerStandardTimestamp, timestamp},
			{headerStandardSignature, strings.Join(signatures, " ")},
		}, nil
	case p.Scheme == SchemeTimestamped:
		return []Header{{p.SignatureHeader, "t=" + timestamp + "," + strings.Join(signatures, ",")}}, nil
	default:
		return []Header{{p.SignatureHeader, signatures[len(signatures)-1]}}, nil
	}
}

// SignatureHeaders returns the names of the headers that Sign sets.
func (p Profile) SignatureHeaders() []string {
	if p.Scheme == SchemeStandard {
		return []string{headerStandardID, headerStandardTimestamp, headerStandardSignature}
	}
	return []string{p.SignatureHeader}
}

// Key returns the HMAC key that a secret stands for.
func (s Scheme) Key(secret Secret) ([]byte, error) {
	if strings.TrimPrefix(string(secret), secretPrefix) == "" {
		return nil, errors.New("the secret is empty")
	}
	if s != SchemeStandard {
		return []byte(secret), nil
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(string(secret), secretPrefix))
	if err != nil || len(key) == 0 {
		return nil, errors.New("a Standard Webhooks secret is whsec_ followed by base64")
	}
	return key, nil
}

// signature returns one secret's signature as it stands in the header.
func (s Scheme) signature(eventID, timestamp string, body []byte, secret Secret) (string, error) {
	key, err := s.Key(secret)
	if err != nil {
		return "", err
	}
	sum := func(prefix string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(prefix))
		mac.Write(body)
		return mac.Sum(nil)
	}
	switch s {
	case SchemeStandard:
		return "v1," + base64.StdEncoding.EncodeToString(sum(eventID+"."+timestamp+".")), nil
	case SchemeTimestamped:
		return "v1=" + hex.EncodeToString(sum(timestamp+".")), nil
	default:
		return hex.EncodeToString(sum("")), nil
	}
}
