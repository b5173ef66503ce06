package load

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strconv"

	"github.com/barid/barid/webhook"
)

// EventType is the type of every generated event.
const EventType webhook.EventType = "payment.succeeded"

// Number says which event of a Driver this is, counting from 0.
type Number int

// A payment's id is its Number times an odd constant. That scatters ids over
// an index as real ones are, and the constant's inverse gets the Number back.
const (
	paymentPrefix = "pay_"
	scatter       = 0x9e3779b97f4a7c15
	gather        = 0xf1de83e19937733d
	firstOrder    = 10_000_000
)

// Order returns the event's reference.
func (n Number) Order() string { return strconv.Itoa(firstOrder + int(n)) }

// Payment returns the top-level id of the event's payload.
func (n Number) Payment() string {
	return string(appendHex([]byte(paymentPrefix), (uint64(n)+1)*scatter))
}

// NumberIn finds the payment id in a body, whatever envelope is around it.
func NumberIn(body []byte) (Number, bool) {
	var id [8]byte
	_, rest, _ := bytes.Cut(body, []byte(`"`+paymentPrefix))
	if len(rest) < 2*len(id) {
		return 0, false
	}
	_, err := hex.Decode(id[:], rest[:2*len(id)])
	return Number(binary.BigEndian.Uint64(id[:])*gather - 1), err == nil
}

func appendHex(dst []byte, v uint64) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], v)
	return hex.AppendEncode(dst, raw[:])
}

var (
	currencies = []string{"EGP", "SAR", "AED", "USD", "EUR", "KWD"}
	brands     = []string{"visa", "mastercard", "mada", "meeza", "amex"}
	cities     = []string{"Cairo", "Riyadh", "Dubai", "الإسكندرية", "Amman", "São Paulo", "Jeddah"}
	words      = []string{
		"cotton", "shirt", "lamp", "coffee", "ticket", "cable", "monthly", "plan", "leather", "case", "blue",
		"large", "gift", "card", "dates", "notebook", "delivery", "charger", "ceramic", "cup", "قهوة", "كتاب",
	}
)

// appendPayload appends a payment of exactly size bytes, which is 1 KB or more.
func appendPayload(dst []byte, n Number, size int, random *rand.Rand) []byte {
	end := len(dst) + size
	text := func(before, s string) { dst = append(append(dst, before...), s...) }
	pick := func(before string, from []string) { text(before, from[random.IntN(len(from))]) }
	token := func(before string) { dst = appendHex(append(dst, before...), random.Uint64()) }
	number := func(before string, least, span int) {
		dst = strconv.AppendInt(append(dst, before...), int64(least+random.IntN(span)), 10)
	}

	text(`{"id":"`, n.Payment())
	number(`","object":"payment","status":"succeeded","amount":`, 100, 500_000)
	pick(`,"currency":"`, currencies)
	number(`","created":`, 1_790_000_000, 10_000_000)
	text(`,"order":"`, n.Order())
	token(`","customer":{"id":"cus_`)
	number(`","email":"buyer`, 0, 1_000_000)
	number(`@example.com","phone":"+2010`, 10_000_000, 90_000_000)
	pick(`","city":"`, cities)
	pick(`"},"method":{"type":"card","brand":"`, brands)
	number(`","last4":"`, 1000, 9000)
	number(`","exp_month":`, 1, 12)
	number(`,"exp_year":`, 2028, 6)
	token(`,"fingerprint":"`)
	number(`","three_d_secure":true},"authorization":{"code":"`, 100_000, 900_000)
	token(`","trace":"`)
	number(`","risk_score":`, 0, 100)
	text(`},"items":[`, "")

	const longestItem, tail = 140, `"}`
	for comma := ""; len(dst)+longestItem < end; comma = "," {
		text(comma, "")
		token(`{"sku":"`)
		pick(`","name":"`, words)
		pick(` `, words)
		number(`","quantity":`, 1, 5)
		number(`,"unit_amount":`, 100, 50_000)
		number(`,"tax":`, 0, 7000)
		text(`}`, "")
	}
	text(`],"receipt":"`, "")
	for len(dst) < end {
		token("")
	}
	return append(dst[:end-len(tail)], tail...)
}

// event is one generated event. Its slices are reused for the next.
type event struct {
	number       Number
	account      webhook.AccountID
	key, payload []byte
}

// A generator makes events that depend on nothing but the seed and their
// Number, so a seed gives the same events however publishers interleave.
type generator struct {
	seed   uint64
	source *rand.PCG
	random *rand.Rand
	event  event
}

func newGenerator(seed uint64) *generator {
	source := new(rand.PCG)
	return &generator{seed: seed, source: source, random: rand.New(source)}
}

func (g *generator) generate(n Number, accounts []webhook.AccountID, size int) *event {
	g.source.Seed(g.seed, uint64(n)*scatter)
	e := &g.event
	e.number, e.account = n, accounts[g.random.IntN(len(accounts))]
	e.key = appendHex(appendHex(e.key[:0], g.random.Uint64()), g.random.Uint64())
	e.payload = appendPayload(e.payload[:0], n, size, g.random)
	return e
}
