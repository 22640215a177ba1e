package protocol

import "testing"

func TestAbridgeKeepsAllButRepeats(t *testing.T) {
	two, cut := Filler(2*len(fillerSentence)), Filler(20)
	for text, want := range map[string]string{
		"":              "",
		"a" + two + cut: "a" + two + cut,
		Filler(60_000) + "KEY" + Filler(60_020) + "!": two + "KEY" + two + cut + "!",
		cut + "KEY" + Filler(600) + cut + "KEY":       cut + "KEY" + two + cut + "KEY",
	} {
		if got := Abridge(text); got != want {
			t.Errorf("%d bytes give %.300q, want %q", len(text), got, want)
		}
	}
}
