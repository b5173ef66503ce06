package outbound

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/barid/barid/webhook"
)

const (
	maxCustomHeaders     = 20
	maxCustomHeaderBytes = 8 << 10 // names and values together
)

// ownHeaders are set by us, or would change how the request is framed or read.
var ownHeaders = []string{
	"accept-encoding", "connection", "content-encoding", "content-length", "content-type", "expect",
	"host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "user-agent",
}

// CheckHeaders judges an endpoint's custom headers. Its errors never quote a
// value, since most are credentials.
func CheckHeaders(headers map[string]string, profile webhook.Profile) error {
	if len(headers) > maxCustomHeaders {
		return webhook.Invalid("headers", "there are %d; give at most %d", len(headers), maxCustomHeaders)
	}
	seen, size := make([]string, 0, maxCustomHeaders), 0
	for name, value := range headers {
		lower := strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return webhook.Invalid("headers", "a name is empty or has a character that HTTP forbids; use letters, digits and -")
		case reserved(lower, profile):
			return webhook.Invalid("headers", "%.64s is under Barid's control; choose another name", name)
		case slices.Contains(seen, lower):
			return webhook.Invalid("headers", "%.64s is given twice, and case does not count; keep one", lower)
		case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
			return webhook.Invalid("headers", "the value of %.64s has a line break or another control character; remove it", name)
		}
		seen, size = append(seen, lower), size+len(name)+len(value)
	}
	if size > maxCustomHeaderBytes {
		return webhook.Invalid("headers", "they take %d bytes; keep them within %d", size, maxCustomHeaderBytes)
	}
	return nil
}

func reserved(lower string, profile webhook.Profile) bool {
	return slices.Contains(ownHeaders, lower) || strings.HasPrefix(lower, "barid-") || strings.HasPrefix(lower, "proxy-") ||
		slices.ContainsFunc(profile.SignatureHeaders(), func(name string) bool { return strings.EqualFold(name, lower) })
}
