package agent

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"mockryx/cmd/internal/storage"
)

func TestADeepEventIsRefusedInLittleMemory(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would shrink the stack again
	for _, start := range []string{"", `{"service":`, `{"specversion":"1.0","x":`, `{"specversion":"1.0","data":`, `{"involvedObject":`} {
		var before, after runtime.MemStats
		msg := &storage.Delivery{Body: []byte(start + strings.Repeat("[", 1<<20))}
		runtime.ReadMemStats(&before)
		_, err := readDeploy(msg)
		runtime.ReadMemStats(&after)
		if used := (after.StackInuse + after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || used > 32 {
			t.Errorf("after %q: %d MiB, and the error %.200v", start, used, err)
		}
	}
}
