package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// Endpoint is an endpoint with the parts that users never see. In the public
// part, URL, HeaderNames, Blocked and CreatedAt are derived when it is saved.
type Endpoint struct {
	webhook.Endpoint
	Credentials Credentials
	// ArmedAt is when it was last enabled or given a new URL. A delivery
	// begun before then cannot disable it.
	ArmedAt schedule.Instant
	// Recovery is the one that is running, if any, at RecoveryRate a second.
	Recovery     webhook.RecoveryID
	RecoveryRate int

	version int64
}

// Secrets returns the secrets that sign at a moment, the old one last.
func (e *Endpoint) Secrets(now time.Time) []webhook.Secret {
	if e.RotationEndsAt != nil && now.Before(*e.RotationEndsAt) {
		return []webhook.Secret{e.Credentials.Secret, e.Credentials.Previous}
	}
	return []webhook.Secret{e.Credentials.Secret}
}

// Disable stops automatic sending or, for DisabledBlocked, all sending.
func (e *Endpoint) Disable(reason webhook.DisabledReason, now time.Time) {
	e.Status, e.DisabledReason, e.DisabledAt = webhook.Disabled, reason, &now
}

// Enable undoes Disable.
func (e *Endpoint) Enable(now time.Time) {
	if e.Status == webhook.Disabled {
		e.Status, e.DisabledReason, e.DisabledAt, e.ArmedAt = webhook.Enabled, "", nil, schedule.At(now)
	}
}

// SetURL points the endpoint at url, which may hold credentials.
func (e *Endpoint) SetURL(url string, now time.Time) {
	if url != e.Credentials.URL {
		e.Credentials.URL, e.ArmedAt = url, schedule.At(now)
	}
}

// Takes reports whether deliveries in a lane may be sent to the endpoint now.
func (e *Endpoint) Takes(lane schedule.Lane) bool {
	switch lane {
	case schedule.Manual:
		return e.Status != webhook.Deleted && !e.Blocked
	case schedule.Recovery:
		return e.Recovery != 0
	default:
		return e.Status == webhook.Enabled
	}
}

func (e *Endpoint) derive() {
	e.HeaderNames = append([]string{}, slices.Sorted(maps.Keys(e.Credentials.Headers))...)
	e.Blocked = e.DisabledReason == webhook.DisabledBlocked
	e.CreatedAt = webhook.IDTime(e.ID)
}

const endpointColumns = `id, version, account, mode, url, description, event_types, profile, max_in_flight, rate_limit,
	status, disabled_reason, disabled_at, armed_at, rotation_ends_at, recovery, recovery_rate, sealed`

func (s *Store) scanEndpoint(r row) (*Endpoint, error) {
	var (
		e                          Endpoint
		types                      string
		maxInFlight, rateLimit     int
		disabledAt, rotationEndsAt schedule.Instant
		sealed                     []byte
	)
	err := r.Scan(&e.ID, &e.version, &e.Account, &e.Mode, &e.URL, &e.Description, &types, &e.Profile, &maxInFlight, &rateLimit,
		&e.Status, &e.DisabledReason, &disabledAt, &e.ArmedAt, &rotationEndsAt, &e.Recovery, &e.RecoveryRate, &sealed)
	if err != nil {
		return nil, err
	}
	for pattern := range strings.FieldsSeq(types) {
		e.EventTypes = append(e.EventTypes, webhook.TypePattern(pattern))
	}
	e.MaxInFlight, e.RateLimit = optional(maxInFlight), optional(rateLimit)
	e.DisabledAt, e.RotationEndsAt = optionalTime(disabledAt), optionalTime(rotationEndsAt)
	e.Credentials, err = s.sealer.open(e.ID, sealed)
	e.derive()
	return &e, err
}

// Endpoint returns an endpoint as it is now, deleted or not.
func (s *Store) Endpoint(ctx context.Context, id webhook.EndpointID) (*Endpoint, error) {
	return s.readEndpoint(ctx, s.db, id)
}

// LockEndpoint returns an endpoint, deleted or not, for SaveEndpoint. No other
// transaction changes any endpoint until this one ends.
func (tx *Tx) LockEndpoint(ctx context.Context, id webhook.EndpointID) (*Endpoint, error) {
	return tx.store.readEndpoint(ctx, tx.db, id, lockCatalog())
}

// HoldEndpoint returns an endpoint, and keeps it from changing until the
// commit. Unlike LockEndpoint it lets work on other endpoints go on, and what
// it returns must not be saved.
func (tx *Tx) HoldEndpoint(ctx context.Context, id webhook.EndpointID) (*Endpoint, error) {
	return tx.store.readEndpoint(ctx, tx.db, id, sqlf(`SELECT id FROM endpoints WHERE id = $1 FOR UPDATE`, id))
}

func (s *Store) readEndpoint(ctx context.Context, db runner, id webhook.EndpointID, first ...statement) (*Endpoint, error) {
	query := sqlf(`SELECT `+endpointColumns+` FROM endpoints WHERE id = $1`, id)
	return readOne(ctx, db, query, s.scanEndpoint, webhook.NotFound("there is no endpoint %s", id), first...)
}

// LockAccountEndpoints is LockEndpoint for all that an account has not deleted, in both modes.
func (tx *Tx) LockAccountEndpoints(ctx context.Context, account webhook.AccountID) (list []*Endpoint, err error) {
	query := sqlf(`SELECT `+endpointColumns+` FROM endpoints WHERE account = $1 AND status <> 'deleted' ORDER BY id DESC`, account)
	err = tx.db.run(ctx, lockCatalog(), collect(query, &list, tx.store.scanEndpoint))
	return list, err
}

// SaveEndpoint writes an endpoint, and gives a new one its id. Saving one that
// is not enabled stops its recovery. Saving one as deleted wipes its
// credentials, and its pending deliveries are cancelled after the commit.
func (tx *Tx) SaveEndpoint(ctx context.Context, e *Endpoint) (err error) {
	if e.version, err = tx.nextVersion(ctx); err != nil {
		return err
	}
	if e.ID == 0 {
		e.ID = webhook.EndpointID(tx.store.newIDs(1))
	}
	if e.Status != webhook.Enabled && e.Recovery != 0 {
		return tx.endRecovery(ctx, e, webhook.RecoveryStopped)
	}
	e.URL = webhook.MaskURL(e.Credentials.URL)
	if e.RotationEndsAt == nil || !e.RotationEndsAt.After(tx.Now()) {
		e.RotationEndsAt, e.Credentials.Previous = nil, ""
	}
	if e.Status == webhook.Deleted {
		e.Credentials = Credentials{URL: e.URL}
		tx.orphaned = append(tx.orphaned, e.ID)
	}
	e.derive()

	types := make([]string, len(e.EventTypes))
	for i, pattern := range e.EventTypes {
		types[i] = string(pattern)
	}
	account, endpoint := insertAccounts(), insertInto("endpoints", endpointColumns, "")
	account.add(e.Account, tx.now)
	endpoint.add(e.ID, e.version, e.Account, e.Mode, e.URL, e.Description, strings.Join(types, " "), e.Profile,
		orZero(e.MaxInFlight), orZero(e.RateLimit), e.Status, e.DisabledReason, schedule.At(orZero(e.DisabledAt)), e.ArmedAt,
		schedule.At(orZero(e.RotationEndsAt)), e.Recovery, e.RecoveryRate, tx.store.sealer.seal(e.ID, e.Credentials))
	return tx.db.run(ctx, account, sqlf(`DELETE FROM endpoints WHERE id = $1`, e.ID), endpoint)
}
