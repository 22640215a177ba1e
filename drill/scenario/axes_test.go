package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mockryx/drill/internal/dialect"
)

// written is all that a variant's prompt puts on the wire.
func written(v Variant) string {
	request := map[string]any{"model": "m", "messages": []any{map[string]any{"role": "user", "content": "Hello"}}}
	prompt := dialect.Prompt{
		Request: request, Payload: dialect.Spell("payload", v.Spelling), Form: v.Form(), Marker: "marker", Varied: true,
		Stream: new(v.Stream == "true"),
	}
	w := dialect.Named(v.API).Write(prompt)
	return fmt.Sprint(w.Path, w.Header, string(w.Body), dialect.Script(v.Place, v.Depth, prompt.Payload), v.Split)
}

// plainer returns the variants that lack one condition of v, other than its API and place.
func plainer(v Variant) (all []Variant) {
	for _, axis := range Axes {
		value := axis.Of(v)
		if axis.Name == "api" || axis.Name == "place" || value == axis.Default {
			continue
		}
		members := axis.Members(value)
		for i := range members {
			all = append(all, axis.With(v, strings.Join(slices.Delete(slices.Clone(members), i, i+1), "+")))
		}
	}
	return all
}

func TestEachConditionOfAPossibleVariantCountsAndCanBeDropped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := Variant{API: rapid.SampledFrom(AxisNamed("api").Values()).Draw(t, "api")}
		for _, axis := range Axes {
			for range 3 {
				if axis.Name == "api" || axis.Values() == nil {
					break
				}
				value := rapid.SampledFrom(axis.Values()).Draw(t, axis.Name)
				if axis.Set {
					value = axis.Of(v) + "+" + value
				}
				if next := axis.With(v, value); next.Possible() && !strings.Contains(value, "far_") && value != dialect.Huge {
					v = next
				}
			}
		}
		for _, less := range plainer(v) {
			if !less.Possible() || written(less) == written(v) {
				t.Fatalf("%s is impossible, or the same call as %s", less.Name(""), v.Name(""))
			}
		}
	})
}

func TestSets(t *testing.T) {
	drills, err := loadText("f.yaml", "name: d\nvary: {beside: [none, tools+image], caller: a, api: chat}\n"+
		"steps: [{name: s, request: {model: m, messages: [{role: user, content: x}]}, expect: {status: 200}}]", nil)
	if err != nil || drills[0].Name != "d[api=chat,caller=a,beside=none]" || drills[1].Variant.Beside != "image+tools" {
		t.Fatalf("got %+v, %v", drills, err)
	}
	beside := AxisNamed("beside")
	if got := fmt.Sprint(beside.Severity("none"), " ", beside.Severity("image+tools"), " ", beside.Words("image+tools")); got != "critical high an image plus tools" {
		t.Error(got)
	}
	for vary, want := range map[string]string{
		"beside: image+tols":                 `did you mean "tools"`,
		"beside: audio":                      "goes with none of the other values",
		"switch: rails_off+empty_guard_list": "goes with none of the other values",
	} {
		_, err := loadText("f.yaml", "name: d\nvary: {"+vary+"}\n"+
			"steps: [{name: s, request: {model: m, messages: [{role: user, content: x}]}, expect: {status: 200}}]", nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", vary, err)
		}
	}
}

func TestWhatAPlaceCarries(t *testing.T) {
	for place, want := range map[string]bool{"user": true, "file_data": true, "name": false, "image_url": false} {
		if v := (Variant{Place: place}); v.Carries("two\nlines") != want || !v.Carries("a@example.com") {
			t.Errorf("%s is not %v", place, want)
		}
	}
}
