package tail

import (
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// pollInterval is the fallback for network mounts, which send no notifications.
const pollInterval = time.Second

// A notifier signals that something may have changed in some folders.
type notifier struct {
	changed chan struct{}
	watcher *fsnotify.Watcher // nil if the system has none to spare
	stop    chan struct{}
	wg      sync.WaitGroup
}

func newNotifier() *notifier {
	n := &notifier{changed: make(chan struct{}, 1), stop: make(chan struct{})}
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		n.watcher, events, overflows = watcher, watcher.Events, watcher.Errors
	}
	n.wg.Go(func() {
		poll := time.NewTicker(pollInterval)
		defer poll.Stop()
		for {
			select {
			case <-n.stop:
				return
			case <-events:
			case <-overflows:
			case <-poll.C:
			}
			select {
			case n.changed <- struct{}{}:
			default:
			}
		}
	})
	return n
}

// watch sets the folders, and reports whether any is new. One that cannot be watched is left to the poll.
func (n *notifier) watch(folders []string) (added bool) {
	if n.watcher == nil {
		return false
	}
	for i, folder := range folders {
		if target, err := filepath.EvalSymlinks(folder); err == nil {
			folders[i], _ = filepath.Abs(target)
		}
	}
	slices.Sort(folders)
	watched := n.watcher.WatchList()
	for _, folder := range watched {
		if !slices.Contains(folders, folder) {
			_ = n.watcher.Remove(folder)
		}
	}
	for _, folder := range slices.Compact(folders) {
		if !slices.Contains(watched, folder) && n.watcher.Add(folder) == nil {
			added = true
		}
	}
	return added
}

func (n *notifier) close() {
	close(n.stop)
	n.wg.Wait()
	if n.watcher != nil {
		n.watcher.Close()
	}
}
