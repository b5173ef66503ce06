package webhook

import (
	"crypto/rand"
	"encoding/base64"
	"log/slog"
)

const secretPrefix = "whsec_"

// Secret signs the requests to one endpoint.
type Secret string

// NewSecret returns whsec_ and the base64 of 24 random bytes.
func NewSecret() Secret {
	var key [24]byte
	_, _ = rand.Read(key[:]) // It never fails.
	return Secret(secretPrefix + base64.StdEncoding.EncodeToString(key[:]))
}

// LogValue keeps a secret out of logs.
func (Secret) LogValue() slog.Value { return slog.StringValue(Masked) }
