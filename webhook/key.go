package webhook

import "time"

// Role is what a key or a session may do.
type Role string

// The roles.
const (
	RoleAdmin     Role = "admin"
	RolePublisher Role = "publisher"
	RoleSupport   Role = "support"
	RoleMerchant  Role = "merchant"
	RoleMonitor   Role = "monitor"
)

// Key is an API key.
type Key struct {
	ID        KeyID     `json:"id"`
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	Account   AccountID `json:"account,omitempty" doc:"The only account that it can reach."`
	Mode      Mode      `json:"mode,omitempty" doc:"The only mode that it can reach."`
	CreatedAt time.Time `json:"created_at"`
	Key       string    `json:"key,omitempty" doc:"The bearer token. Shown only on creation."`
}

// PortalLink signs a merchant in to the portal, once.
type PortalLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}
