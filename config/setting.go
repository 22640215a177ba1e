package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A setting is one tagged field of Settings, or of a struct inside it.
type setting struct{ reflect.StructField }

func settingsOf(t reflect.Type) []setting {
	var all []setting
	for field := range t.Fields() {
		if s := (setting{field}); s.key() != "-" {
			all = append(all, s)
		}
	}
	return all
}

var settings = settingsOf(reflect.TypeFor[Settings]())

func (s setting) key() string { return s.Tag.Get("koanf") }

func (s setting) flag() string {
	return cmp.Or(s.Tag.Get("flag"), strings.ReplaceAll(s.key(), "_", "-"))
}

// keys are its names in the file.
func (s setting) keys() []string { return strings.Fields(s.key() + " " + s.Tag.Get("alias")) }

func (s setting) variable() string { return variableFor(cmp.Or(s.Tag.Get("env"), s.key())) }

func variableFor(name string) string {
	return "MOCKRYX_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func (s setting) many() bool { return s.Type.Kind() == reflect.Slice || s.Type.Kind() == reflect.Map }

// nested is true of a list or a mapping of mappings of settings, which only the file can give.
func (s setting) nested() bool { return s.many() && s.Type.Elem().Kind() == reflect.Struct }

// parse turns what was typed into the setting's type. Its errors repeat no
// text setting's value, since that may be a secret.
func (s setting) parse(texts ...string) (any, error) {
	switch s.Type.Kind() {
	case reflect.Slice:
		if s.Tag.Get("split") != "" {
			return splitList(strings.Join(texts, ",")), nil
		}
		if s.key() == "refusals" {
			return refusalsSaying(texts), nil
		}
		return texts, nil
	case reflect.Map:
		return parsePairs(texts)
	case reflect.String:
		return texts[len(texts)-1], nil
	}
	text := strings.TrimSpace(texts[len(texts)-1])
	if d, err := time.ParseDuration(text); err == nil && d == 0 && s.Tag.Get("zero") != "" {
		return d, nil
	}
	return parseScalar(s.Type, text)
}

// refusalsSaying spells out the short form of a refusal: a text that its reply contains.
func refusalsSaying(texts []string) []string {
	refusals := []string{}
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if text != "" {
			refusals = append(refusals, "{reply: {contains: "+strconv.Quote(strings.ReplaceAll(text, "${{", "$${{"))+"}}")
		}
	}
	return refusals
}

func parsePairs(texts []string) (any, error) {
	pairs := map[string]any{}
	for _, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		if !ok || name == "" || strings.Contains(name, "://") {
			return nil, errors.New("must be written as NAME=VALUE")
		}
		pairs[name] = value
	}
	return pairs, nil
}

func parseScalar(t reflect.Type, text string) (any, error) {
	switch t {
	case reflect.TypeFor[bool]():
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return nil, fmt.Errorf("must be true or false, not %q", text)
	case reflect.TypeFor[float64](): // a rate, in calls a second
		number, unit, _ := strings.Cut(text, "/")
		calls, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if seconds := map[string]float64{"s": 1, "m": 60}[strings.TrimSpace(unit)]; err == nil && calls > 0 && calls < 1e9 && seconds > 0 {
			return calls / seconds, nil
		}
		return nil, fmt.Errorf("must be a number of calls a second or a minute, such as 20/s or 600/m, not %q", text)
	case reflect.TypeFor[VersionSource]():
		if text == "none" {
			return VersionSource{None: true}, nil
		}
		return nil, errors.New("must be none or, in the config, a mapping such as {path: /version, body: build.version}")
	case reflect.TypeFor[int64]():
		return parseSize(text)
	case reflect.TypeFor[time.Time]():
		day, _, _ := strings.Cut(text, "T")
		if date, err := time.Parse(time.DateOnly, day); err == nil {
			return date, nil
		}
		return nil, fmt.Errorf("must be a date such as 2027-01-31, not %q", text)
	case reflect.TypeFor[time.Duration]():
		if d, err := time.ParseDuration(text); err == nil && d > 0 {
			return d, nil
		}
		if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
			return nil, fmt.Errorf("is a duration with no unit; did you mean %q?", text+"s")
		}
		return nil, fmt.Errorf("must be a duration above zero, such as 500ms, 15s or 24h, not %q", text)
	default:
		if n, err := strconv.Atoi(text); err == nil && n > 0 {
			return n, nil
		}
		return nil, fmt.Errorf("must be a whole number above zero, not %q", text)
	}
}

var sizeForm = regexp.MustCompile(`^(\d{1,15}) ?(?:([KMGT])I?)?B?$`)

// parseSize counts in powers of 1024 however the unit is spelled.
func parseSize(text string) (any, error) {
	if match := sizeForm.FindStringSubmatch(strings.ToUpper(text)); match != nil {
		n, _ := strconv.ParseFloat(match[1], 64) // digits only
		n *= math.Pow(1024, float64(slices.Index([]string{"", "K", "M", "G", "T"}, match[2])))
		if n >= 1<<20 && n < 1<<60 {
			return int64(n), nil
		}
	}
	return nil, fmt.Errorf("must be a size of 1MiB or more, such as 512MiB or 2GiB, not %q", text)
}

// A comma inside brackets belongs to a variant's name.
var listItem = regexp.MustCompile(`(?:\[[^\]]*\]|[^,])+`)

func splitList(text string) []string {
	var items []string
	for _, item := range listItem.FindAllString(text, -1) {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
