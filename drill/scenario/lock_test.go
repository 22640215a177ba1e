package scenario

import (
	"maps"
	"strings"
	"testing"
)

const soundLock = `name: scan
scan:
  guards:
    - aws_access_key
    - {name: words.heron, guardrail: words, hit: "Heron ${{ token }}", miss: Herod, forms: [{name: hit-egret, hit: egret}]}
  models: {gpt: [chat, responses]}
  accept:
    - {guard: aws_access_key, when: {place: tool_description, beside: image}, reason: unread, until: 2027-03-31}
    - {untested: route gemini, reason: it goes to the vendor, until: 2027-03-31}
`

func TestALockIsRead(t *testing.T) {
	drills, err := Parse("scan.yaml", []byte(soundLock), nil)
	if err != nil {
		t.Fatal(err)
	}
	l := drills[0].Lock
	if l.Guards[0].Canary != "aws_access_key" || l.Guards[1].Hit != "Heron ${{ token }}" || l.Models[0].APIs[1] != "responses" {
		t.Errorf("it reads as %+v", l)
	}
	for want, when := range map[bool][]When{
		true:  {{"place": "tool_description", "beside": "image"}, {"place": "tool_description", "beside": "image+tools", "api": "chat"}},
		false: {{"place": "tool_description"}, {"place": "tool_description", "beside": "tools"}, {}},
	} {
		for _, one := range when {
			if l.Accept[0].Covers("aws_access_key", one) != want || l.Accept[0].Covers("email", one) || l.Accept[1].Covers("", one) {
				t.Errorf("that the first entry covers %v should be %t, and no other may", one, want)
			}
		}
	}
}

func TestALockThatIsEditedWronglyGetsItsPlace(t *testing.T) {
	for _, test := range []struct{ old, now, want string }{
		{"- aws_access_key\n", "- aws_acces_key\n", `scan.yaml:4:7: unknown guard "aws_acces_key"`},
		{"  models:", "  modles:", `scan.yaml:6:3: unknown key "modles"`},
		{"[chat, responses]", "[chat, response]", `scan.yaml:6:24: unknown api "response"`},
		{"place: tool_description", "place: tool_dscription", `scan.yaml:8:45: unknown place`},
		{"when: {place: tool_description, beside: image}, ", "", `scan.yaml:8:7: an entry cannot accept that the guard "aws_access_key" is wholly off`},
		{"{place: tool_description, beside: image}", "{}", "is wholly off"},
		{"beside: image", "beside: none", "the condition beside is empty"},
		{"reason: unread, ", "", "scan.yaml:8:7: "},
		{"unread, until: 2027-03-31", "unread, until: 31.03.2027", "until must be a date"},
		{`hit: "Heron ${{ token }}", `, "", "does not say what it stops"},
		{"    - aws_access_key\n", "    - aws_access_key\n    - aws_access_key\n", "is listed twice"},
		{"name: scan\n", "name: scan\nsteps: []\n", "scan.yaml:2:1: steps does not go with scan"},
		{soundLock[11:], "scan: {guards: []}", "names no guard"},
		{soundLock[11:], "scan:", "scan.yaml:2:"},
	} {
		if _, err := Parse("scan.yaml", []byte(strings.Replace(soundLock, test.old, test.now, 1)), nil); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %q, want %s, but got %v", test.now, test.want, err)
		}
	}
}

func TestAHolesNameReadsBack(t *testing.T) {
	for _, when := range []When{{}, {"api": "chat", "beside": "image+tools"}, {"model": "a,b=[c]", "stream": "true"}} {
		guard, got := ParseHole(strings.TrimPrefix(HoleName("scan", "words.heron", when), "scan:"))
		if guard != "words.heron" || !maps.Equal(got, when) {
			t.Errorf("%v came back as %s and %v", when, guard, got)
		}
	}
}

func FuzzLock(f *testing.F) {
	f.Add(soundLock)
	f.Fuzz(func(t *testing.T, text string) {
		drills, _ := Parse("scan.yaml", []byte(text), nil)
		for i := range drills {
			if l := drills[i].Lock; l != nil && len(l.Guards) == 0 {
				t.Error("a lock that promises nothing was loaded")
			}
		}
	})
}
