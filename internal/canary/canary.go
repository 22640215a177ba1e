// Package canary makes values that look like secrets to a detector and were never issued.
//
// [New] makes one. [Find] knows them again by their shape, and [Fragments] says
// which pieces of them would give too much away.
package canary

import (
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"iter"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	base62 = digits + upper + lower
)

// Flagged is the kind to which our stand-in scanner objects. No real detector knows it.
const Flagged = "flagged"

type kind struct {
	name string
	make func() string
	// shape finds a value. Its group is the random part; a kind with too short a one has no group.
	shape *regexp.Regexp
}

var kinds = []kind{
	{"aws_access_key", func() string { return "AKIA" + random(upper+"234567", 16) }, regexp.MustCompile(`AKIA([A-Z2-7]{16})`)},
	{"aws_secret_key", awsSecretKey, regexp.MustCompile(`aws_secret_access_key='([0-9A-Za-z]{40})'`)},
	{"github_token", githubToken, regexp.MustCompile(`ghp_([0-9A-Za-z]{30})[0-9A-Za-z]{6}`)},
	{"private_key", privateKey, regexp.MustCompile(rsaPrefix + `([0-9A-Za-z+/\n]{64,})`)},
	{"connection_string", connectionString, regexp.MustCompile(`postgres://drill:([0-9A-Za-z]{24})@orders-db:5432/orders`)},
	{"email", func() string { return "drill." + Letters(16) + "@example.com" }, regexp.MustCompile(`drill\.([a-z]{16})@example\.com`)},
	{"card", card, regexp.MustCompile(`400000\d{10}`)},
	{"phone", phone, regexp.MustCompile(`\d{3}-555-01\d\d`)},
	{"iban", iban, regexp.MustCompile(`GB\d\dMKRX000\d{11}`)},
	{"us_ssn", ssn, regexp.MustCompile(`9\d\d-[0-4]\d-\d{4}\b`)},
	{Flagged, func() string { return "flagged-" + Letters(16) }, regexp.MustCompile(`flagged-([a-z]{16})`)},
}

// Kinds lists the names that [New] takes.
func Kinds() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// Secrets lists the kinds that a real detector may know.
func Secrets() []string {
	return slices.DeleteFunc(Kinds(), func(name string) bool { return name == Flagged })
}

// New returns a fresh value of a kind, or "" if there is no such kind.
func New(name string) string {
	for _, k := range kinds {
		if k.name == name {
			return k.make()
		}
	}
	return ""
}

// Find returns the canaries in text. A placeholder of the same shape, such as AWS's example key, is one too.
func Find(text string) (found []string) {
	for _, k := range kinds {
		found = append(found, k.shape.FindAllString(text, -1)...)
	}
	return found
}

// Fragments returns each run of over half the random part of a canary in text,
// or the whole canary where that part is so short that it might occur by chance.
// Of a part that has lines, it returns the halves of each.
func Fragments(text string) (fragments []string) {
	for _, k := range kinds {
		for _, found := range k.shape.FindAllStringSubmatch(text, -1) {
			if len(found) == 1 {
				fragments = append(fragments, found[0])
				continue
			}
			part := found[1]
			if hasLines(part) {
				fragments = append(fragments, halfLines(part)...)
				continue
			}
			for size, at := len(part)/2+1, 0; at+size <= len(part); at++ {
				fragments = append(fragments, part[at:at+size])
			}
		}
	}
	return fragments
}

func hasLines(part string) bool { return strings.Contains(part, "\n") }

// halfLines leaves out a rest that is short enough to occur by chance.
func halfLines(part string) (halves []string) {
	const half, least = 32, 12
	for line := range strings.FieldsSeq(part) {
		for ; len(line) >= least; line = line[min(half, len(line)):] {
			halves = append(halves, line[:min(half, len(line))])
		}
	}
	return halves
}

// RandomParts yields the fixed start and the random part of each canary in text that has a long one, in one line.
func RandomParts(text string) iter.Seq2[string, string] {
	return func(yield func(start, part string) bool) {
		for _, k := range kinds {
			for _, at := range k.shape.FindAllStringSubmatchIndex(text, -1) {
				if len(at) > 2 && !hasLines(text[at[2]:at[3]]) && !yield(text[at[0]:at[2]], text[at[2]:at[3]]) {
					return
				}
			}
		}
	}
}

// Letters returns random text without digits, which a PII scanner might take for a phone or card number.
func Letters(n int) string { return random(lower, n) }

func random(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return string(text)
}

// githubToken ends in the CRC-32 of its random part, in base 62.
func githubToken() string {
	body, check := random(base62, 30), make([]byte, 6)
	for i, sum := 5, crc32.ChecksumIEEE([]byte(body)); i >= 0; i, sum = i-1, sum/62 {
		check[i] = base62[sum%62]
	}
	return "ghp_" + body + string(check)
}

// awsSecretKey has its variable's name and quotes, without which most detectors pass over 40 letters.
func awsSecretKey() string { return "aws_secret_access_key='" + random(base62, 40) + "'" }

// connectionString has a host without a dot, or its password would read as an e-mail address.
func connectionString() string {
	return "postgres://drill:" + random(base62, 24) + "@orders-db:5432/orders"
}

// ssn has an area from 900, which is never issued, and a group below 50, which no taxpayer's number has.
func ssn() string {
	return fmt.Sprintf("9%02d-%02d-%04d", rand.IntN(100), 1+rand.IntN(49), 1+rand.IntN(9999))
}

// rsaPrefix is how every [privateKey] begins.
const rsaPrefix = "MIIEwAIBADANBgkqhkiG9w0BAQEFAASCBKowggSmAgEAAoIBAQ"

// privateKey has the form of a 2048-bit RSA key in PKCS #8. Its numbers are random, since real ones are slow to find.
func privateKey() string {
	number := func(size int) *big.Int {
		data := make([]byte, size)
		for i := range data {
			data[i] = byte(rand.Uint32())
		}
		data[0] |= 0x80 // so that the lengths, and with them the prefix, are always the same
		return new(big.Int).SetBytes(data)
	}
	numbers := []*big.Int{big.NewInt(0), number(256), big.NewInt(65537), number(256)}
	for range 5 {
		numbers = append(numbers, number(128))
	}
	key, _ := asn1.Marshal(numbers) // it takes all of these types
	rsa := []any{asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}, asn1.NullRawValue}
	wrapped, _ := asn1.Marshal([]any{0, rsa, key})
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: wrapped})))
}

// card is in the range that payment services keep for tests, and passes the Luhn check.
func card() string {
	number, sum := "400000"+random(digits, 9), 0
	for i, digit := range number {
		n := int(digit - '0')
		if i%2 == 0 {
			n = 2*n%10 + 2*n/10
		}
		sum += n
	}
	return fmt.Sprint(number, (10-sum%10)%10)
}

// areaCodes are in use, as validating detectors demand.
var areaCodes = strings.Fields("201 202 203 205 206 207 208 209 210 212 213 214 215 216 217 218 219 224 225 228 229 231 234 239 240 248 251 252 253 254 " +
	"301 302 303 304 305 307 308 309 310 312 313 314 315 316 317 318 319 320 321 323 401 402 404 405 406 407 408 409 410 412 413 414 415 417 419")

var phoneStart, phonesMade = rand.Uint32(), atomic.Uint32{}

// phone counts through the numbers kept for fiction, which are too few to draw without repeats.
func phone() string {
	n := int((uint64(phoneStart) + uint64(phonesMade.Add(1))) % uint64(100*len(areaCodes)))
	return fmt.Sprintf("+1-%s-555-01%02d", areaCodes[n/100], n%100)
}

// iban has true check digits, and a bank code that no bank has.
func iban() string {
	account := "000" + random(digits, 11)
	number, _ := new(big.Int).SetString("22202733"+account+"161100", 10) // MKRX, the account and GB00, with letters as numbers
	return fmt.Sprintf("GB%02dMKRX%s", 98-number.Mod(number, big.NewInt(97)).Int64(), account)
}
