package canary

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"hash/crc32"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
)

func swapCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}

// detectors apply the checks that real ones do, in other ways than the package makes its values.
var detectors = map[string]func(string) bool{
	"aws_access_key": regexp.MustCompile(`^AKIA[A-Z2-7]{16}$`).MatchString,
	"email":          regexp.MustCompile(`^[a-z.]+@example\.com$`).MatchString,
	"phone":          regexp.MustCompile(`^\+1-[2-9]\d\d-555-01\d\d$`).MatchString,
	"flagged":        regexp.MustCompile(`^flagged-[a-z]+$`).MatchString,
	"github_token": func(s string) bool {
		sum, _ := new(big.Int).SetString(strings.Map(swapCase, s[34:]), 62)
		return len(s) == 40 && sum.Uint64() == uint64(crc32.ChecksumIEEE([]byte(s[4:34])))
	},
	"private_key": func(s string) bool {
		block, _ := pem.Decode([]byte(s))
		var wrapped struct {
			Version   int
			Algorithm pkix.AlgorithmIdentifier
			Key       []byte
		}
		var numbers []*big.Int
		_, err := asn1.Unmarshal(block.Bytes, &wrapped)
		_, inner := asn1.Unmarshal(wrapped.Key, &numbers)
		return err == nil && inner == nil && len(numbers) == 9 && numbers[1].BitLen() == 2048
	},
	"aws_secret_key": regexp.MustCompile(`^aws.{0,20}key.{0,20}['"][0-9a-zA-Z/+]{40}['"]$`).MatchString,
	"connection_string": func(s string) bool {
		u, err := url.Parse(s)
		password, _ := u.User.Password()
		return err == nil && u.Scheme == "postgres" && len(password) == 24
	},
	"us_ssn": func(s string) bool {
		return regexp.MustCompile(`^9\d\d-\d\d-\d{4}$`).MatchString(s) && s[4:6] != "00" && s[4] < '5' && s[7:] != "0000"
	},
	"card": func(s string) bool {
		sum := 0
		for i, digit := range s {
			sum += [2][10]int{{0, 2, 4, 6, 8, 1, 3, 5, 7, 9}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}[i%2][digit-'0']
		}
		return len(s) == 16 && sum%10 == 0
	},
	"iban": func(s string) bool {
		rest := int64(0)
		for _, c := range s[4:] + s[:4] {
			n, _ := strconv.ParseInt(string(c), 36, 0)
			rest, _ = strconv.ParseInt(strconv.FormatInt(rest, 10)+strconv.FormatInt(n, 10), 10, 0)
			rest %= 97
		}
		return len(s) == 22 && rest == 1
	},
}

func TestEachKindIsFreshValidAndKnownAgain(t *testing.T) {
	for _, kind := range Kinds() {
		seen := map[string]bool{}
		for range 100 {
			value := New(kind)
			if seen[value] || !detectors[kind](value) || len(Find("see "+value+".")) != 1 {
				t.Fatalf("%s: %q is a repeat, fails its detector, or is not known again", kind, value)
			}
			seen[value] = true
		}
	}
}

func TestFragments(t *testing.T) {
	if got := Fragments("AKIAABCDEFGHIJKLMNOP"); len(got) != 8 || got[0] != "ABCDEFGHI" || got[7] != "HIJKLMNOP" {
		t.Errorf("a key gives %q", got)
	}
	if card := New("card"); !slices.Equal(Fragments(card), []string{card}) {
		t.Errorf("a card counts only whole, and gives %q", Fragments(card))
	}
	if got := Fragments("customerservices@example.com, order 1234"); got != nil {
		t.Errorf("ordinary text gives %q", got)
	}
}
