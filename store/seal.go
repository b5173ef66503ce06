package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/barid/barid/webhook"
)

// ErrWrongKey means that the database's secrets were sealed with another key.
var ErrWrongKey = errors.New("encryption_key is not the key that this database's secrets are sealed with; set it to that key")

// Credentials is the part of an endpoint that is encrypted at rest.
type Credentials struct {
	// URL is whole, with any user name and password.
	URL      string            `json:"url"`
	Secret   webhook.Secret    `json:"secret"`
	Previous webhook.Secret    `json:"previous,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
}

// sealer encrypts with AES-256-GCM. The endpoint's id is authenticated too, so
// sealed bytes cannot be moved to another row.
type sealer struct{ aead cipher.AEAD }

func newSealer(key []byte) (sealer, error) {
	if len(key) != 32 {
		return sealer{}, fmt.Errorf("encryption_key has %d bytes; it needs 32", len(key))
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return sealer{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead}, err
}

func (s sealer) seal(id webhook.EndpointID, c Credentials) []byte {
	text, _ := json.Marshal(c) // Strings always marshal, and are encrypted next.
	return s.aead.Seal(nil, nil, text, []byte(id.String()))
}

func (s sealer) open(id webhook.EndpointID, sealed []byte) (c Credentials, err error) {
	text, err := s.aead.Open(nil, nil, sealed, []byte(id.String()))
	if err != nil {
		return c, ErrWrongKey
	}
	err = json.Unmarshal(text, &c)
	return c, err
}

// keyCheck returns a value that only this key opens.
func (s sealer) keyCheck() []byte { return s.seal(0, Credentials{}) }

// checkKey binds a new database to the key, and holds an old one to it.
func (s *Store) checkKey(ctx context.Context) error {
	var check []byte
	err := s.db.write(ctx,
		sqlf(`UPDATE catalog SET key_check = $1 WHERE key_check IS NULL`, s.sealer.keyCheck()),
		sqlf(`SELECT key_check FROM catalog`).into(&check))
	if err == nil {
		_, err = s.sealer.open(0, check)
	}
	return err
}
