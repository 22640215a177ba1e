package envelope

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gowebpki/jcs"
	"github.com/tidwall/gjson"
)

// ErrChainBreak means that a line's prev_hash is not the hash of the line
// before it: a line was edited or dropped, or two writers share the log.
var ErrChainBreak = errors.New("hash chain is broken")

// Hash returns the prev_hash that the line after this one must carry: the
// SHA-256 of its RFC 8785 form, less its own prev_hash. Unknown members count.
func Hash(line []byte) (string, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(line, &members); err != nil {
		return "", fmt.Errorf("hash line: %w", err)
	}
	if members == nil {
		return "", errors.New("hash line: not a JSON object")
	}
	delete(members, "prev_hash")
	unlinked, err := json.Marshal(members)
	if err != nil {
		return "", fmt.Errorf("hash line: %w", err)
	}
	canonical, err := jcs.Transform(unlinked)
	if err != nil {
		return "", fmt.Errorf("hash line: %w", err)
	}
	sum := sha256.Sum256(canonical)
	return "sha256:" + hex.EncodeToString(sum[:]), nil
}

// A Chain checks the links of one log. The zero value starts anywhere in it.
type Chain struct {
	previous []byte
}

// Link takes the log's next non-blank line and returns [ErrChainBreak] if it
// does not follow from the one before. Only a mismatch is a break: a line with
// no prev_hash, a malformed line and the link after one cannot be checked.
func (c *Chain) Link(line []byte) error {
	// The hash is taken only on demand, so unchained logs cost nothing.
	claimed := gjson.GetBytes(line, "prev_hash").Str
	broken := false
	if claimed != "" && len(c.previous) > 0 && json.Valid(line) {
		actual, err := Hash(c.previous)
		broken = err == nil && actual != claimed
	}
	c.previous = append(c.previous[:0], line...)
	if broken {
		return ErrChainBreak
	}
	return nil
}
