package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"mockryx/cmd/internal/storage"
)

const progressLogPause = 30 * time.Second

// Progress is how far a run has come, in drills and in the calls of its locks. It is kept beside the leases, so it ends with its replica.
type Progress struct {
	stamp
	RunID string `json:"run_id"`
	Done  int    `json:"done"`
	Left  int    `json:"left"` // as far as a search can tell yet
}

func (p Progress) String() string {
	if p.Left <= 0 {
		return fmt.Sprint(p.Done, " done")
	}
	return fmt.Sprintf("%d done, about %d to go", p.Done, p.Left)
}

// showProgress tells the bus and the log what count is told, until stop is called.
func (a *Agent) showProgress(ctx context.Context, t *ticket) (count func(done, total int), stop func()) {
	var (
		mu          sync.Mutex
		past        int // done in the parts that have ended: each lock counts from zero, and so do the other drills
		done, total int
		logged      time.Time
	)
	count = func(doneNow, totalNow int) {
		mu.Lock()
		defer mu.Unlock()
		if doneNow < done {
			past += done
		}
		done, total = doneNow, totalNow
	}
	return count, every(ctx, heartbeat, func(ctx context.Context) {
		mu.Lock()
		p := Progress{stamp{indexFormat}, t.runID(), past + done, total - done}
		mu.Unlock()
		_ = a.leases.Put(ctx, "progress."+p.RunID, encode(p)) // the lease's renewal meets the same trouble, and acts on it
		if time.Since(logged) >= progressLogPause {
			logged = time.Now()
			t.log.Info("still drilling", "progress", p.String())
		}
	})
}

// readProgress returns that of the runs which are being drilled, by id. runID may be *.
func readProgress(ctx context.Context, leases storage.Table, runID string) (map[string]Progress, error) {
	rows, err := leases.All(ctx, "progress."+runID)
	all := map[string]Progress{}
	for _, row := range rows {
		var p Progress
		if json.Unmarshal(row.Value, &p) == nil {
			all[p.RunID] = p
		}
	}
	return all, err
}

// howFar says so of a run that is being drilled, and is otherwise empty. It is asked when a wait has ended, so it outlasts ctx.
func howFar(ctx context.Context, leases storage.Table, runID string) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	all, _ := readProgress(ctx, leases, runID) // it only adds to a message
	if p, drilling := all[runID]; drilling {
		return p.String()
	}
	return ""
}
