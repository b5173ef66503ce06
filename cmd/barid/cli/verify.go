package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/webhook"
)

func verifyCommand() *cobra.Command {
	request := signedRequest{header: http.Header{}, at: time.Now()}
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check a body's signature, and say why it does not match",
		Long: `Check the signature on the exact bytes of a file or of standard input. If it
does not match, try the usual mistakes and name the one that explains it.`,
		Example: `  barid verify body.json --secret whsec_... --header 'XPay-Signature: t=1730000000,v1=42bd...'`,
		Args:    cobra.MaximumNArgs(1),
	}
	signing := signingFlags(cmd)
	flagOf(cmd, &request.header, "header", "name:value", "the request's headers, one on each line; may be repeated", request.withHeaders)
	timeFlag(cmd, &request.at, "at", "when the request arrived, such as 1730000000 (default now)")
	required(cmd, "header")
	cmd.Flag("profile").Usage = "the form of the request (default what the headers show)"
	return local(cmd, func(ctx context.Context, r *run) (err error) {
		if signing.name == "" {
			signing.name = profileShownBy(request.header)
		}
		if request.profile, request.secret, err = signing.resolve(""); err != nil {
			return err
		}
		if request.body, err = r.readFile(ctx, r.fileArg()); err != nil {
			return err
		}
		detail, valid := request.diagnose()
		if r.json {
			err = r.out.JSON(struct {
				Valid  bool   `json:"valid"`
				Detail string `json:"detail"`
			}{valid, detail})
		} else {
			r.out.Linef("%s", detail)
		}
		if err == nil && !valid {
			return failf(exitFailed, "the request does not verify")
		}
		return err
	})
}

func profileShownBy(header http.Header) webhook.ProfileName {
	for _, profile := range []webhook.Profile{webhook.XPay, webhook.Qvard, webhook.Standard} {
		for _, name := range profile.SignatureHeaders() {
			if header.Get(name) != "" {
				return profile.Name
			}
		}
	}
	return ""
}

// signedRequest is all that a verifier is given.
type signedRequest struct {
	profile webhook.Profile
	secret  webhook.Secret
	header  http.Header
	body    []byte
	at      time.Time
}

// withHeaders adds lines as barid sign prints them.
func (s *signedRequest) withHeaders(lines string) (http.Header, error) {
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, errors.New("write the header's name too, as in 'XPay-Signature: t=...,v1=...'")
		}
		s.header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return s.header, nil
}

func (s *signedRequest) diagnose() (detail string, valid bool) {
	switch err := s.profile.Verify(s.header, s.body, s.secret, s.at); {
	case err == nil:
		return fmt.Sprintf("The signature is valid for the %s profile.", s.profile.Name), true
	case errors.Is(err, webhook.ErrStale):
		return "The signature is right, but its timestamp is more than 5 minutes from " + when(s.at) +
			". A handler must refuse it. For a request from a log, give the time of its arrival in --at.", false
	case errors.Is(err, webhook.ErrUnsigned):
		return fmt.Sprintf("The %s profile needs %s, which is missing or malformed.",
			s.profile.Name, strings.Join(s.profile.SignatureHeaders(), ", ")), false
	}
	for _, guess := range s.guesses() {
		if err := s.profile.Verify(s.header, guess.body, guess.secret, s.at); err == nil || errors.Is(err, webhook.ErrStale) {
			return "The signature does not match, but would " + guess.change + ".", false
		}
	}
	return fmt.Sprintf("The signature does not match these %d bytes and this secret. Either the secret is that of "+
		"another endpoint or mode, or the body was changed after it arrived.", len(s.body)), false
}

// A guess undoes one common mistake.
type guess struct {
	change string
	body   []byte
	secret webhook.Secret
}

func (s *signedRequest) guesses() []guess {
	var compact bytes.Buffer
	_ = json.Compact(&compact, s.body) // A body that is not JSON leaves a guess that matches nothing.
	secret := string(s.secret)
	return []guess{
		{"without the line break at the body's end, which an editor or echo adds", bytes.TrimRight(s.body, "\r\n"), s.secret},
		{"with a line break at the body's end", append(bytes.Clone(s.body), '\n'), s.secret},
		{"with LF in place of the body's CRLF line endings", bytes.ReplaceAll(s.body, []byte("\r\n"), []byte("\n")), s.secret},
		{"without the byte-order mark that an editor put before the body", bytes.TrimSpace(bytes.TrimPrefix(s.body, []byte("\ufeff"))), s.secret},
		{"without the body's spacing: it was reformatted, and only the raw bytes verify", compact.Bytes(), s.secret},
		{"without the space or quotes around the secret", s.body, webhook.Secret(strings.Trim(secret, " \t\r\n\"'"))},
		{"with whsec_ before the secret: the prefix is part of the key", s.body, "whsec_" + s.secret},
	}
}
