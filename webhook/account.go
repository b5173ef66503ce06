package webhook

import "time"

// Mode keeps real payments apart from trials.
type Mode string

// The two modes.
const (
	Live Mode = "live"
	Test Mode = "test"
)

// Valid reports whether m is one of the two modes.
func (m Mode) Valid() bool { return m == Live || m == Test }

// Stream is an account in one mode.
type Stream struct {
	Account AccountID
	Mode    Mode
}

// AccountID is the platform's own name for a merchant.
type AccountID string

// Valid reports whether id is 1 to 128 of letters, digits and _.:-
// It cannot be one dot or two, which no URL can carry as a segment.
func (id AccountID) Valid() bool {
	for _, c := range []byte(id) {
		if !isWordByte(c) && c != '.' && c != ':' {
			return false
		}
	}
	return len(id) >= 1 && len(id) <= 128 && id != "." && id != ".."
}

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}

// Account is a merchant. It exists from its first use.
type Account struct {
	ID                AccountID `json:"id"`
	Name              string    `json:"name"`
	Members           []Member  `json:"members"`
	MuteFailureEmails bool      `json:"mute_failure_emails"`
	CreatedAt         time.Time `json:"created_at"`
}

// Member is a person at a merchant.
type Member struct {
	Email string     `json:"email"`
	Role  MemberRole `json:"role" doc:"Mail goes to owner, admin and developer; other roles get none."`
}

// MemberRole is a member's job, as the platform names it.
type MemberRole string

// Recipients returns the addresses that hear of failing webhooks.
func (a Account) Recipients() []string {
	var to []string
	for _, m := range a.Members {
		if m.Role == "owner" || m.Role == "admin" || m.Role == "developer" {
			to = append(to, m.Email)
		}
	}
	return to
}
