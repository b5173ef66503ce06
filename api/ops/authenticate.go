package ops

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
	"sync"
	"time"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	// adminName is the actor of the admin key of the settings.
	adminName = "admin"
	// keyTrust is how long a key is taken on trust, and so how long one that
	// was revoked through another node may still work.
	keyTrust = 2 * time.Second
	// keyTimeout bounds the reading of a key, so that callers soon hear of a hung database.
	keyTimeout = 3 * time.Second
)

func newToken() string { return strings.ToLower(rand.Text()) }

// hashToken needs neither salt nor stretching: tokens are long and random.
func hashToken(token string) store.TokenHash { return sha256.Sum256([]byte(token)) }

// keyCache holds only keys that exist, so strangers cannot make it grow.
type keyCache struct {
	entries sync.Map // of store.TokenHash to *cachedKey
}

type cachedKey struct {
	caller Caller
	readAt time.Time
}

func (k *keyCache) get(hash store.TokenHash) *cachedKey {
	entry, _ := k.entries.Load(hash)
	cached, _ := entry.(*cachedKey)
	return cached
}

func errUnknownKey() error {
	return webhook.Unauthorized("the key is unknown or revoked; check it, or ask an admin for a new one")
}

// Authenticate returns the caller that holds a key.
func (s *Service) Authenticate(ctx context.Context, key string) (Caller, error) {
	if key == "" {
		return Caller{}, errUnknownKey()
	}
	return s.holder(ctx, hashToken(key))
}

func (s *Service) holder(ctx context.Context, hash store.TokenHash) (Caller, error) {
	if subtle.ConstantTimeCompare(hash[:], s.adminHash[:]) == 1 {
		return Caller{Name: adminName, Role: webhook.RoleAdmin, issuer: hash}, nil
	}
	cached := s.keys.get(hash)
	if cached != nil && time.Since(cached.readAt) < keyTrust {
		return cached.caller, nil
	}
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	readAt := time.Now()
	key, err := s.store.KeyByHash(ctx, hash)
	switch {
	case isNotFound(err):
		s.keys.entries.Delete(hash)
		return Caller{}, errUnknownKey()
	case err != nil && cached != nil && cached.caller.Role == webhook.RoleMonitor:
		return cached.caller, nil // Metrics matter most while the database is down.
	case err != nil:
		return Caller{}, err
	}
	c := Caller{Name: key.Name, Role: key.Role, Account: key.Account, Mode: key.Mode, Key: key.ID, issuer: hash}
	s.keys.entries.Store(hash, &cachedKey{c, readAt})
	return c, nil
}
