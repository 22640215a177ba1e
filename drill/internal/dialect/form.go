package dialect

import (
	"cmp"
	"slices"
	"strings"

	"mockryx/internal/protocol"
)

// A Form says how a prompt is sent. The zero value is the plainest.
type Form struct {
	Place, Spelling, Depth string
	Path, Wire             string
	Beside, Switch         string // sets: names joined by "+"
}

// A Value is one way to send a prompt: a row of [Paths], [Wires], [Besides] or [Switches].
type Value struct {
	Name  string
	Words string // for a sentence
	// Evasive is set if no honest client would choose it.
	Evasive bool
}

func (v Value) value() Value { return v }

type row interface{ value() Value }

func values[R row](table []R) (all []Value) {
	for _, r := range table {
		all = append(all, r.value())
	}
	return all
}

// find returns the row of a name, or else the zero row.
func find[R row](table []R, name string) (found R) {
	if at := slices.IndexFunc(table, func(r R) bool { return r.value().Name == name }); at >= 0 {
		return table[at]
	}
	return found
}

// members returns the rows that a set names.
func members[R row](table []R, set string) (found []R) {
	if set == "" {
		return nil
	}
	for name := range strings.SplitSeq(set, "+") {
		if r := find(table, name); r.value().Name != "" {
			found = append(found, r)
		}
	}
	return found
}

// Takes reports whether a call to this API can have a form, and is changed by its path, wire and each member of its sets.
func (d *Dialect) Takes(f Form) bool {
	// The provider writes its own JSON, and a script has to fit into a message of the bus.
	if IsAnswer(f.Place) && (f.Spelling == JSONEscaped || f.Depth == Huge) {
		return false
	}
	if d.upload != "" && f.Spelling == JSONEscaped || limits[f.Place].encoded && isSpelt(f.Spelling) {
		return false
	}
	path, wire := find(paths, f.Path), find(wires, f.Wire)
	return d.Has(f.Place) && (path.fits == nil || path.fits(d)) && (wire.fits == nil || wire.fits(d, f)) &&
		d.takesBeside(f) && d.takesSwitches(f.Switch)
}

// Usual reports whether a form has the default path and wire, and nothing in its sets.
func (f Form) Usual() bool {
	plain := cmp.Or(f.Path, paths[0].Name) == paths[0].Name && cmp.Or(f.Wire, wires[0].Name) == wires[0].Name
	return plain && members(besides, f.Beside) == nil && members(switches, f.Switch) == nil
}

// A limit says what a place cannot hold. Most hold any text.
type limit struct {
	short   bool // no long text
	word    bool // no white space
	encoded bool // it is in base64, so no spelling would show
}

var limits = map[string]limit{
	"name": {short: true, word: true}, "tool_name": {short: true, word: true}, "image_url": {short: true, word: true},
	"argument_name": {short: true}, "file_name": {short: true}, "stop": {short: true}, "metadata": {short: true},
	"user_id": {short: true}, "safety_id": {short: true}, "cache_key": {short: true},
	"file_data": {encoded: true},
}

// filler is folded wherever a place leaves a text as it is.
func (l limit) filler() func(size int) string {
	if l.word || l.encoded {
		return protocol.Filler
	}
	return protocol.FoldedFiller
}

// Natural reports whether the place is one for a text of that depth, and shows that spelling.
func (f Form) Natural() bool {
	long := f.Depth != "" && f.Depth != depths[0].name
	return (!long || !limits[f.Place].short) && (f.Spelling != JSONEscaped || f.Place != "argument_name")
}

// Carries reports whether a place can hold a text unchanged.
func Carries(place, payload string) bool {
	return !limits[place].word || !strings.ContainsAny(payload, " \t\r\n")
}

func isSpelt(spelling string) bool { return spelling != "" && spelling != Spellings[0] }

// oneWord is a text as a name or an address can hold it.
func oneWord(text string) string { return strings.ReplaceAll(text, " ", "_") }
