package scan

import (
	"testing"
	"time"
)

func TestHugeTextsGoAloneUnlessTheirLengthAddsLittle(t *testing.T) {
	for took, alone := range map[time.Duration]bool{0: true, 10 * time.Second: true, 2500 * time.Millisecond: false} {
		long := newLongTexts()
		long.note("", 2*time.Second)
		long.note("", time.Minute) // under load
		if took > 0 {
			long.note("huge", took)
		}
		if got := long.slotsFor("huge"); got == longSlots != alone || long.slotsFor("") != 0 {
			t.Errorf("after %s a huge text takes %d slots", took, got)
		}
	}
}
