// A receiver for the xpay profile. It verifies each webhook, stores it as
// $INBOX/<event id>.json, and only then answers. Do the real work from there.
//
//	WEBHOOK_SECRET=whsec_… INBOX=./inbox PORT=9000 go run ./docs/receivers/go
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/barid/barid/webhook"
)

const maxBody = 2 << 20

var (
	secret  = webhook.Secret(os.Getenv("WEBHOOK_SECRET"))
	inbox   = cmp.Or(os.Getenv("INBOX"), "inbox")
	eventID = regexp.MustCompile(`^evt_\w{1,64}$`)
)

func main() {
	if secret == "" {
		log.Fatal("set WEBHOOK_SECRET to the endpoint's secret")
	}
	if err := os.MkdirAll(inbox, 0o700); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+cmp.Or(os.Getenv("PORT"), "9000"))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on http://%s", listener.Addr())
	server := http.Server{Handler: http.HandlerFunc(receive), ReadTimeout: 30 * time.Second}
	log.Fatal(server.Serve(listener))
}

func receive(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err == nil {
		err = webhook.XPay.Verify(r.Header, body, secret, time.Now())
	}
	var event webhook.Envelope
	if err != nil || json.Unmarshal(body, &event) != nil || !eventID.MatchString(event.ID) {
		http.Error(w, "not a signed, recent event", http.StatusBadRequest)
		return
	}
	if err := store(event.ID, body); err != nil {
		log.Print(err)
		http.Error(w, "not stored", http.StatusInternalServerError) // It will be sent again.
	}
}

// store gives the event its name only once it is whole and on disk. A link
// never replaces a file, so a duplicate changes nothing.
func store(id string, body []byte) error {
	draft, err := os.CreateTemp(inbox, ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(body)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), filepath.Join(inbox, id+".json")); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	folder, err := os.Open(inbox)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
